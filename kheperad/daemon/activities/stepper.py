"""A client that steers the robot itself, one tick at a time. Each step is a lease."""

import asyncio
import functools
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from kheperad.api import Needs, Wheels
from kheperad.api.driver import Plan
from kheperad.daemon.config import Config
from kheperad.daemon.connection import Connection
from kheperad.daemon.safety.stall import StallClock
from kheperad.daemon.states import States
from kheperad.daemon.tick.controllers import Pilot, Sensed, Thinking, Watchers
from kheperad.daemon.tick.loop import Loop
from kheperad.daemon.transitions import Event
from kheperad.daemon.workers.jobs import Reply
from kheperad.rpc.messages import Observation, Refused, Step
from kheperad.tasks.episode import SpeedCheck

STEPPING_CLIENT = "a stepping client"


class Stepper(Pilot):
    """Every step's speeds are sent, be it a tick late, and its observation is of the tick after that."""

    def __init__(self, loop: Loop, first: Step, plan: Plan, on_expiry: Callable[[], object]) -> None:
        super().__init__(STEPPING_CLIENT, plan)
        self._loop, self._on_expiry = loop, on_expiry
        self._check = SpeedCheck(first.top_speed_mm_s)
        self._wheels: Wheels | None = None
        self._sent = False
        self._answer: asyncio.Future[Reply] | None = None
        self._observation: asyncio.Future[Observation] | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._capped, self._missing = False, 0
        self._may_push, self._stalled_s = first.may_push, 0.0
        self.holder, self.needs = first.holder, first.needs

    @property
    def busy(self) -> bool:
        return self._wheels is not None

    def change(self, needs: Needs, plan: Plan) -> None:
        """It begins afresh, so that no reading from before the change is handed out."""
        self.needs, self.plan, self.ticks = needs, plan, 0

    def submit(self, request: Step) -> "asyncio.Future[Observation]":
        if self._expiry:
            self._expiry.cancel()
        self._check.top_speed_mm_s = request.top_speed_mm_s
        self._wheels, self.patience_s, self._may_push = request.wheels_mm_s, request.lease_s, request.may_push
        if self._answer and not self._answer.done():
            self._answer.set_result(Reply(request.wheels_mm_s))
        self._observation = asyncio.get_running_loop().create_future()
        return self._observation

    def step(self, sensed: Sensed, watchers: Watchers) -> Thinking:
        loop = asyncio.get_running_loop()
        if self._sent and self._observation and not self._observation.done():
            speeds = sensed.speeds_mm_s if self._check.credible(sensed.speeds_mm_s) else None
            remarks = self._capped, self._missing, self._stalled_s, self._loop.speeds_from
            self._observation.set_result(Observation(sensed.tick, sensed.reading, speeds, sensed.sensors, *remarks))
            self._wheels, self._sent, self._capped, self._missing = None, False, False, 0
            self._expiry = loop.call_later(self.patience_s, self._on_expiry)
        self._answer = loop.create_future()
        if self._wheels is not None:
            self._answer.set_result(Reply(self._wheels))
        return Thinking(sensed.reading, self._answer)

    async def run(self, stall: StallClock, stall_s: float) -> None:
        pushing = StallClock(self._loop.robot.period_s)  # it ends nothing, and does not count against later steps
        try:
            while True:
                await self._loop.wake(moving=True)
                frame = await self._loop.tick(self)
                self._check.remember(frame.command_mm_s)
                self._sent |= frame.answer is not None
                self._capped |= frame.capped
                self._missing += frame.unread
                if self._may_push:
                    self._stalled_s = pushing.stalled_s(frame) if stall_s else 0.0
                else:
                    self._stalled_s = stall.check(frame, stall_s)
        finally:
            if self._expiry:
                self._expiry.cancel()


class Steps:
    """Who holds the lease, if anyone."""

    def __init__(self, loop: Loop, states: States, connection: Connection, config: Config) -> None:
        self._loop, self._states, self._connection, self._config = loop, states, connection, config
        self._stall = StallClock(config.period_s)
        """It runs on from lease to lease, or a slow client would push a wall for ever, a step at a time."""
        self._lease: tuple[Stepper, asyncio.Future[Any]] | None = None

    def leased_to(self, holder: str | None = None) -> bool:
        return self._lease is not None and not self._lease[1].done() and holder in (None, self._lease[0].holder)

    def _plan(self, request: Step) -> Plan:
        needs = replace(request.needs, sensors=(*request.needs.sensors, "speeds"), motors=True)
        return self._connection.driver.plan(needs, (), self._config.paced_period_s)

    def begin(self, request: Step) -> None:
        ended_by = self._lease and self._lease[1].exception()
        if not (isinstance(ended_by, Refused) and ended_by.kind == "stopped"):  # which a lease that runs out is too
            self._stall = StallClock(self._config.period_s)
        self._stall.after_rest()
        expire = functools.partial(self.end, request.holder, "the next step did not come in time.")
        stepper = Stepper(self._loop, request, self._plan(request), expire)
        self._lease = (
            stepper,
            self._states.move(
                Event.EVALUATE, lambda: stepper.run(self._stall, self._config.stall_s), f"with {STEPPING_CLIENT}"
            ),
        )

    async def step(self, request: Step) -> Observation:
        assert self._lease is not None
        stepper, run = self._lease
        if stepper.busy:
            raise Refused("busy", "the last step is not answered yet.")
        if request.needs != stepper.needs:
            stepper.change(request.needs, self._plan(request))
        observation = stepper.submit(request)
        try:
            await asyncio.wait([run, observation], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self.end(request.holder, "the stepping client went away.")
            raise
        if not observation.done():
            run.result()  # raises why it was cut short
        return observation.result()

    def end(self, holder: str, reason: str) -> bool:
        if leased := self.leased_to(holder):
            self._states.handle(Event.RELEASE, reason)
        return leased

"""Follows the tables in `transitions`, and runs the one activity that goes with each state.

Leaving a state cancels its activity, and every state in which motors may not turn begins with a stop.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import structlog

from kheperad.api.driver import LinkLost
from kheperad.api.errors import KheperaError
from kheperad.daemon.connection import Connection
from kheperad.daemon.faults import Fault
from kheperad.daemon.tick.loop import Loop
from kheperad.daemon.transitions import NEXT, SHOWN_AS, WITHOUT_ROBOT, Action, Event, Phase, refusal
from kheperad.rpc.messages import Refused, State

RETRY_S = 0.2
ESTOP_REASON = "emergency stop. `kheperactl clear` lifts it."
Activity = Callable[[], Awaitable[Any]]

INTERRUPTED_BY = {State.IDLE: "stopped", State.RUNNING: "stopped"}
"""The kind of error that a cut-short activity reports. Otherwise it is the new state's name."""

log = structlog.get_logger()


class States:
    def __init__(
        self,
        loop: Loop,
        connection: Connection,
        estopped: bool,
        on_change: Callable[[], None],
        on_fault: Callable[[str], None],
    ) -> None:
        self._loop, self._connection, self._changed, self._on_fault = loop, connection, on_change, on_fault
        self._phase = Phase.ESTOPPED_DISCONNECTED if estopped else Phase.DISCONNECTED
        self._outcome: asyncio.Future[Any] | None = None
        self._fault_reason = self._loss = self._doing = ""
        self.reason = "emergency stop, kept from before the restart." if estopped else "connecting."
        self.settled = asyncio.Event()
        """Set once the robot has confirmed this state's stop, or an attempt to reach it has failed."""
        self.crashed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._supervise(self._connect))

    @property
    def state(self) -> State:
        return SHOWN_AS[self._phase]

    @property
    def connected(self) -> bool:
        return self._phase not in WITHOUT_ROBOT

    @property
    def estopped(self) -> bool:
        return self.state is State.ESTOPPED

    def refusal(self, action: Action) -> Refused | None:
        return refusal(self.state, action, self.reason, self._doing)

    def check(self, action: Action) -> None:
        if error := self.refusal(action):
            raise error

    def move(self, event: Event, activity: Activity, doing: str = "") -> "asyncio.Future[Any]":
        """Let the motors turn. The future holds what the activity returns, or why it was cut short."""
        phase, self._doing = NEXT[self._phase][event], doing
        self._loop.begin()
        self._enter(phase, "", activity)
        self._outcome = asyncio.get_running_loop().create_future()
        self._outcome.add_done_callback(lambda outcome: outcome.cancelled() or outcome.exception())
        return self._outcome

    def handle(self, event: Event, reason: str = "") -> bool:
        """For every event that leads to a robot at rest. False if this state ignores it."""
        if (phase := NEXT[self._phase].get(event)) is None:
            return False
        if phase not in WITHOUT_ROBOT:
            self._enter(phase, self._fault_reason if phase is Phase.FAULT else reason, self._rest)
        elif self.connected:
            self._enter(phase, reason, self._connect)
        else:  # the attempts to connect go on, and they are sending stops
            self._phase = phase
            self._changed()
        return True

    def fault(self, error: Fault) -> bool:
        """False if the robot is not driving, since then nothing can fail."""
        if Event.FAIL not in NEXT[self._phase]:
            return False
        self._fault_reason = str(error)
        self._on_fault(error.cause)
        if error.traceback:
            log.error("controller failed", traceback=error.traceback)
        return self.handle(Event.FAIL)

    def remark(self, text: str) -> None:
        """Shown as the reason, if the state has none."""
        self.reason = self.reason or text

    def end(self) -> None:
        self._interrupt(Refused("disconnected" if self.crashed.done() else "stopped", "the daemon is shutting down."))
        self._phase = NEXT[self._phase].get(Event.LOSE_LINK, self._phase)

    def _interrupt(self, error: Refused) -> None:
        self._task.cancel()
        if self._outcome and not self._outcome.done():
            self._outcome.set_exception(error)

    def _enter(self, phase: Phase, reason: str, activity: Activity) -> None:
        self._phase, self.reason = phase, reason
        self._interrupt(Refused(INTERRUPTED_BY.get(self.state, self.state.value), reason))
        self.settled.clear()
        self._task = asyncio.create_task(self._supervise(activity))
        log.info("state", state=self.state.value, reason=reason)
        self._changed()

    async def _supervise(self, activity: Activity) -> None:
        try:
            result = await activity()
        except Exception as error:
            if not self._survives(error):
                self.crashed.set_exception(error)
            return
        if self._outcome and not self._outcome.done():
            self._outcome.set_result(result)
        if self.connected:
            self.handle(Event.FINISH)
        else:
            self.handle(Event.CONNECT, self._on_connecting())

    def _on_connecting(self) -> str:
        """Why the attempts failed no longer holds. Why the link was lost explains the stop."""
        if self.estopped:
            return ESTOP_REASON
        return self._loss and f"the link is back, and the motors are off. Earlier it was lost: {self._loss}"

    def _survives(self, error: Exception) -> bool:
        """Whether the table has a state to go to when the activity ends with this."""
        if isinstance(error, LinkLost):
            self._loss = str(error)
            return self.handle(Event.LOSE_LINK, self._loss)
        if isinstance(error, Fault):
            return self.fault(error)
        if isinstance(error, Refused):
            self._interrupt(error)
            return self.handle(Event.FINISH, str(error))
        return False

    async def _connect(self) -> None:
        self._loop.ticker.pause()
        while True:
            try:
                await self._connection.establish()
            except KheperaError as error:
                if str(error) != self.reason:
                    log.warning("no robot", reason=str(error))
                self.reason = str(error)
                self.settled.set()
                self._changed()
                await asyncio.sleep(RETRY_S)
            else:
                self._loop.connected()
                return

    async def _rest(self) -> None:
        self._loop.ticker.pause()
        await self._loop.stop()
        self.settled.set()
        while True:
            await self._loop.rest()

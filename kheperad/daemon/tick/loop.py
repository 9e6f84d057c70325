"""One tick: read, think, write."""

import asyncio
import time
from collections.abc import Callable

from msgspec.structs import replace

from kheperad.api import Needs, Robot
from kheperad.api.driver import Plan
from kheperad.api.driver.plan import CHECK_EVERY, RESERVE
from kheperad.daemon.config import Config
from kheperad.daemon.connection import Connection
from kheperad.daemon.faults import Fault
from kheperad.daemon.safety.lease import Lease
from kheperad.daemon.tick.controllers import Pilot, Sensed, Thinking, Watchers
from kheperad.daemon.tick.motors import Motors, Written
from kheperad.daemon.tick.sensing import Sensing
from kheperad.daemon.tick.ticker import Ticker
from kheperad.daemon.workers.jobs import Reply
from kheperad.rpc.messages import Frame, State, speeds_from

ANSWER_BY = 0.85
"""Of a period. The rest is for the motor command."""
MOTION_EVERY_S = 0.25
"""Enough to notice a stall, and under 2% of the line's time."""


class Loop:
    def __init__(
        self,
        config: Config,
        connection: Connection,
        lease: Lease,
        ticker: Ticker,
        publish: Callable[[Frame], Frame],
        sparing: bool = False,
    ) -> None:
        self._config, self._connection, self._lease, self._publish = config, connection, lease, publish
        self._clock = asyncio.get_running_loop().time
        self._sensing, self._motors = Sensing(connection, ticker, sparing), Motors(connection, lease)
        self._motion_due, self._motion_reads = 0.0, 0
        self.ticker = ticker
        self.ticks = 0
        self.watchers = Watchers()
        self.sparing = sparing
        """Ask only for what the controller uses. Other speeds are read seldom, and only while wheels turn."""
        self.connected()

    async def tick(self, pilot: Pilot | None) -> Frame:
        """Follows `wake`. With no pilot the motors get a stop."""
        plan, step = (pilot.plan, pilot.ticks) if pilot else (self._resting, 0)
        if pilot:
            driver = self._connection.driver
            longest_s = plan.longest_s(step, driver.reply_slack_s + driver.round_trip_s)
            self._lease.hold(self._config.period_s + longest_s + pilot.patience_s)
        reads, afterwards = plan.reads(step), plan.afterwards if (motion := self._motion_is_due()) else ()
        self._sensing.ask(reads + afterwards, plan.pipelined)
        whole, thinking, answer = True, None, None
        try:
            # Read
            whole = await self._sensing.collect_ahead() & await self._sensing.collect(reads)
            sensed = self._clock()
            # Think, while the rest is read
            thinking = self._think(pilot) if pilot and whole else None
            await self._sensing.collect(afterwards)
            self._connection.expect("the sensors", whole)
            answer = await self._answer(pilot, thinking) if pilot and thinking else None
            thought = self._clock()
            # Write
            written = await self._write(pilot, plan, thinking, answer)
        except Fault:  # a replay needs the reading that it failed on
            self._record(pilot, whole, thinking, answer, None, self._clock(), self._clock())
            raise
        finally:
            self._sensing.withdraw()
            self.ticker.done()
        self._motion_reads += motion
        shown = self.watchers.count > 0 and plan.check_every == CHECK_EVERY  # they get it in every tick, if it fits
        checking = motion and (shown or self._motion_reads % plan.check_every == 0)
        self._sensing.ask_ahead(plan.ahead(step, checking), plan.pipelined)
        frame = self._record(pilot, whole, thinking, answer, written, sensed, thought)
        if self.watchers.count and not self._config.free_run:
            self._sensing.ask_for_watchers(plan)
        return frame

    def connected(self) -> None:
        """Take up the robot as it was just found."""
        driver, config = self._connection.driver, self._config
        self.robot: Robot = driver.described(config.period_s, config.max_speed_mm_s)
        self._resting = driver.plan(Needs(motors=False) if self.sparing else Needs(("proximity", "speeds")), (), None)
        self.speeds_from = speeds_from(driver.measures_speeds)
        self._sensing.connected()

    def begin(self) -> None:
        """Another controller or activity is about to drive."""
        self._motors.begin()

    async def stop(self) -> None:
        self._sensing.withdraw()
        self._sensing.take()
        await self._motors.stop()

    async def wake(self, moving: bool) -> None:
        if moving and self._config.free_run:
            self.ticker.hurry()
        else:
            await self.ticker.wake(alert=moving)

    async def rest(self) -> Frame:
        """A tick with the motors off. A line too slow for it in one period is no overrun."""
        if self._resting.worst_s > self._config.period_s * 0.9:
            self.ticker.pause()
        await self.wake(moving=False)
        return await self.tick(None)

    @property
    def cap_notice(self) -> str:
        return self._motors.cap_notice

    @property
    def last_reading(self) -> float | None:
        return self._sensing.last_reading

    def proximity(self) -> tuple[float, ...]:
        return self._connection.readings.proximity()

    def _motion_is_due(self) -> bool:
        if not self.sparing:
            return True
        if due := self._motors.turning and self._clock() >= self._motion_due:
            self._motion_due = self._clock() + MOTION_EVERY_S
        return due

    def _think(self, pilot: Pilot) -> Thinking | None:
        since = pilot.count_tick(self.ticker.deadline)
        if (reading := self._connection.readings.reading(pilot.plan.needs, self._clock(), since)) is None:
            return None
        sensed = Sensed(self.ticks + 1, reading, self._sensing.sensors, self._sensing.speeds_mm_s)
        return pilot.step(sensed, self.watchers)

    async def _answer(self, pilot: Pilot, thinking: Thinking) -> Reply | None:
        """None if it is too late to send in this tick. Then the motors keep their last command."""
        if self._config.free_run:
            await thinking.reply
        elif not thinking.reply.done():
            answer_by = self.ticker.deadline + self._answer_within_s(pilot.plan)
            await asyncio.wait([thinking.reply], timeout=answer_by - self._clock())
        return pilot.answer(thinking.reply)

    def _answer_within_s(self, plan: Plan) -> float:
        """A slow line's readings come late, and its motor command may need a round trip too."""
        period_s, round_trip_s = self._config.period_s, self._connection.driver.round_trip_s
        if not round_trip_s:
            return period_s * ANSWER_BY
        return period_s * (1 - RESERVE) - (0 if plan.pipelined else round_trip_s)

    async def _write(
        self, pilot: Pilot | None, plan: Plan, thinking: Thinking | None, answer: Reply | None
    ) -> Written | None:
        if not plan.needs.motors:
            if self._motors.turning:  # one that only observes has taken over from one that drove
                await self._motors.stop()
            return None
        wheels = (0.0, 0.0) if pilot is None else answer.wheels if answer else None
        hurries = self._config.free_run and thinking is not None  # the next step's first read goes right behind
        return await self._motors.write(self.robot, pilot.name if pilot else None, wheels, hurries or plan.pipelined)

    def _record(
        self,
        pilot: Pilot | None,
        whole: bool,
        thinking: Thinking | None,
        answer: Reply | None,
        written: Written | None,
        sensed: float,
        thought: float,
    ) -> Frame:
        self.ticks += 1
        sensors, started = self._sensing.take(), max(self.ticker.started, self.ticker.deadline)
        keyframe = thinking.keyframe if thinking else None
        frame = Frame(
            self.ticks,
            time.time() - (self._clock() - started),
            State.IDLE,
            pilot.name if pilot else None,
            sensors=sensors,
            pixel_indices=self._connection.readings.recent_pixels if "pixels" in sensors else (),
            speeds_mm_s=self._sensing.speeds_mm_s,
            command_mm_s=written.command_mm_s if written else None,
            capped=written.capped if written else False,
            unread=pilot is not None and not whole,
            reading=thinking.reading if thinking else None,
            step=thinking.step if thinking else None,
            keyframe=replace(keyframe, snapshot=answer.snapshot) if keyframe and answer else keyframe,
            answer=answer.wheels if answer else None,
            telemetry=answer.telemetry if answer else {},
            lateness_s=started - self.ticker.deadline,
            sense_s=sensed - started,
            think_s=thought - sensed,
            act_s=self._clock() - thought,
            sense_to_act_s=written.time - sensed if written and answer else None,
        )
        return self._publish(frame)

"""One tick: read, think, write."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence

import structlog

from kheperad.api import Needs, Robot, Sensor, Wheels
from kheperad.api.driver import Plan, Read, Values
from kheperad.daemon.config import Config
from kheperad.daemon.connection import Connection
from kheperad.daemon.faults import Fault
from kheperad.daemon.safety.contact import Contact
from kheperad.daemon.safety.lease import Lease
from kheperad.daemon.tick.controllers import Pilot, Watchers
from kheperad.daemon.tick.spare import SpareReads
from kheperad.daemon.tick.ticker import Ticker
from kheperad.daemon.workers.jobs import Reply
from kheperad.rpc.messages import Frame, State

MISSES = 3
ANSWER_BY = 0.85
"""Of a period. The rest is for the motor command."""
MOTION_EVERY_S = 0.25
"""Enough to notice a stall, and under 2% of the line's time."""
LAPSED = "the loop stalled, so the guardian stopped the robot. Check the host's load."

Asked = list[tuple[Read, "asyncio.Future[Values | None]"]]

log = structlog.get_logger()


class Loop:
    def __init__(
        self,
        config: Config,
        connection: Connection,
        lease: Lease,
        ticker: Ticker,
        publish: Callable[[Frame], None],
        sparing: bool = False,
    ) -> None:
        self._config, self._connection, self._lease, self._publish = config, connection, lease, publish
        self._link = connection.link
        self._clock = asyncio.get_running_loop().time
        self._misses: Counter[str] = Counter()
        self._sensors: dict[Sensor, Values] = {}
        self._command = (0, 0)
        self._sent = 0.0
        self._spare = SpareReads(self._store)
        self.ticker = ticker
        self.ticks = 0
        self.last_reading: float | None = None
        self.watchers = Watchers()
        self.sparing = sparing
        """Ask only for what the controller uses. Other speeds are read seldom, and only while wheels turn."""
        self._motion_due = 0.0
        self.cap_notice = ""
        """Says that the speed cap has acted since the motors were last started."""
        self.connected()

    def connected(self) -> None:
        """Take up the line as it was just found."""
        driver, config = self._connection.driver, self._config
        self.robot: Robot = driver.described(config.period_s, config.max_speed_mm_s)
        self._is_capped = self.robot.max_speed_mm_s < driver.robot.max_speed_mm_s
        self._resting = driver.plan(Needs(motors=False) if self.sparing else Needs(("proximity", "speeds")), (), None)
        self.motion_sensors = driver.motion_sensors
        self._contact = None if driver.measures_speeds else Contact(self.robot)
        self._misses.clear()

    def begin(self) -> None:
        """Another controller or activity is about to drive."""
        self.cap_notice = ""

    async def stop(self) -> None:
        self._command, self._sensors = (0, 0), {}
        await self._connection.stop()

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

    async def tick(self, pilot: Pilot | None) -> Frame:
        """Follows `wake`. With no pilot the motors get a stop."""
        plan = pilot.plan if pilot else self._resting
        frame = Frame(self.ticks + 1, time.time(), State.IDLE, pilot.name if pilot else None, sensors=self._sensors)
        reads = plan.reads(pilot.ticks if pilot else 0)
        if pilot:
            longest_s = plan.longest_s(pilot.ticks, self._connection.driver.reply_slack_s)
            self._lease.hold(self._config.period_s + longest_s + pilot.patience_s)
        asked = self._ask(reads + (plan.afterwards if self._motion_is_due() else ()))
        try:
            whole = await self._collect(asked[: len(reads)], frame)
            sensed, frame.unread = self._clock(), pilot is not None and not whole
            thinking = self._think(pilot, frame) if pilot and whole else None
            await self._collect(asked[len(reads) :], frame)
            self._tally("the sensors", whole)
            if pilot is None:
                self._command = (0, 0)
            elif thinking:
                await self._take_answer(pilot, thinking, frame)
            thought = self._clock()
            if plan.needs.motors:
                await self._drive(frame)
            elif self._command != (0, 0):  # one that only observes has taken over from one that drove
                self._command = (0, 0)
                await self._connection.stop()
        except Fault:
            self._record(frame, plan, self._clock(), self._clock())  # a replay needs the reading that it failed on
            raise
        finally:
            for _, reply in asked:
                reply.cancel()
            self.ticker.done()
        self._record(frame, plan, sensed, thought)
        if self.watchers.count and not self._config.free_run:
            self._spare.ask(self._link, self._connection.driver, plan, self.ticker.deadline + self._config.period_s)
        return frame

    def _motion_is_due(self) -> bool:
        if not self.sparing:
            return True
        if due := self._command != (0, 0) and self._clock() >= self._motion_due:
            self._motion_due = self._clock() + MOTION_EVERY_S
        return due

    def _ask(self, reads: Sequence[Read]) -> Asked:
        """All at once, so that each goes out the moment the one before is answered."""
        if not reads:
            self.ticker.start()
        return [
            (read, self._link.ask(read.command, may_write=None if index else self.ticker.start))
            for index, read in enumerate(reads)
        ]

    async def _collect(self, asked: Asked, frame: Frame) -> bool:
        whole = True
        for read, reply in asked:
            values = await reply
            self._tally(f"`{read.command}`", values is not None)
            if values is None:
                whole = False
            else:
                self._store(read, values)
        if frame.speeds_mm_s is None and all(sensor in self._sensors for sensor in self.motion_sensors):
            frame.speeds_mm_s = self._speeds()
        return whole

    def _speeds(self) -> Wheels:
        (left, right), unit = self._sensors["speeds"], self.robot.speed_unit_mm_s
        told = left * unit, right * unit
        return self._contact.speeds(told, self.proximity()) if self._contact else told

    def proximity(self) -> tuple[float, ...]:
        return self._connection.readings.proximity()

    def _store(self, read: Read, values: Values) -> None:
        self.last_reading = self._clock()
        self._sensors[read.sensor] = self._connection.readings.store(read, values, self.last_reading)

    def _tally(self, what: str, came: bool) -> None:
        self._misses[what] = 0 if came else self._misses[what] + 1
        if self._misses[what] >= MISSES or self._connection.trouble:
            raise self._connection.lost(f"no good reply from {what} in {MISSES} ticks in a row.")

    def _think(self, pilot: Pilot, frame: Frame) -> "asyncio.Future[Reply] | None":
        if pilot.ticks == 0:
            pilot.since = self.ticker.deadline - 1e-6
        pilot.ticks += 1
        reading = self._connection.readings.reading(pilot.plan.needs, self._clock(), pilot.since)
        thinking = pilot.step(frame, reading, self.watchers) if reading else None
        frame.reading = reading if thinking else None
        return thinking

    async def _take_answer(self, pilot: Pilot, thinking: "asyncio.Future[Reply]", frame: Frame) -> None:
        """If it is too late to send in this tick, the motors keep their last command."""
        if self._config.free_run:
            await thinking
        elif not thinking.done():
            answer_by = self.ticker.deadline + self._config.period_s * ANSWER_BY
            await asyncio.wait([thinking], timeout=answer_by - self._clock())
        if result := pilot.answer(thinking):
            frame.answer, frame.telemetry = result.wheels, result.telemetry
            if frame.keyframe:
                frame.keyframe.snapshot = result.snapshot
            if pilot.plan.needs.motors:
                self._command = self.robot.units(self._capped(pilot, result.wheels, frame))

    def _capped(self, pilot: Pilot, asked: Wheels, frame: Frame) -> Wheels:
        """A robot's own limit is no cap: it holds each wheel by itself, as in the simulator."""
        wheels = self.robot.capped(asked) if self._is_capped else asked
        frame.capped = wheels != asked
        if frame.capped and not self.cap_notice:
            self.cap_notice = (
                f"{pilot.name} asked for {max(map(abs, asked)):g} mm/s, and was slowed to the cap of "
                f"{self.robot.max_speed_mm_s:g} mm/s. --max-speed changes the cap."
            )
            log.warning("speed capped", reason=self.cap_notice)
        return wheels

    async def _drive(self, frame: Frame) -> None:
        left, right = self._command
        command = self._connection.driver.drive(left, right)
        overlap = self._config.free_run and frame.reading is not None  # the next step's first read goes right behind
        reply = await self._link.ask(command, may_write=self._may_drive, overlap=overlap)
        if self._lease.lapsed and self._command != (0, 0):
            raise Fault(LAPSED, cause="guardian")
        self._tally("the motors", reply is not None and not (overlap and self._link.unconfirmed > 1))
        frame.command_mm_s = left * self.robot.speed_unit_mm_s, right * self.robot.speed_unit_mm_s

    def _may_drive(self) -> bool:
        self._sent = self._clock()
        return self._command == (0, 0) or not (self._lease.lapsed or self._connection.trouble)

    def _record(self, frame: Frame, plan: Plan, sensed: float, thought: float) -> None:
        self.ticks += 1
        started = max(self.ticker.started, self.ticker.deadline)
        self._sensors = {}
        if "pixels" in frame.sensors:
            frame.pixel_indices = self._connection.readings.recent_pixels
        frame.lateness_s = started - self.ticker.deadline
        frame.sense_s, frame.think_s, frame.act_s = (
            sensed - started,
            thought - sensed,
            self._clock() - thought,
        )
        if frame.answer is not None and plan.needs.motors:
            frame.sense_to_act_s = self._sent - sensed
        self._publish(frame)

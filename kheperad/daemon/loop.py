"""One tick: read, think, write."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence

from kheperad.api import Needs, Robot, Sensor, Wheels
from kheperad.daemon.config import Config
from kheperad.daemon.connection import Connection
from kheperad.daemon.controllers import STEP_TIMEOUT_S, Driver, Fault
from kheperad.daemon.jobs import Result
from kheperad.daemon.lease import Lease
from kheperad.daemon.spare import SpareReads
from kheperad.daemon.ticker import Ticker
from kheperad.messages import Frame, State
from kheperad.protocol.command import Values
from kheperad.protocol.plan import Plan, Read

MISSES = 3
LAPSED = "the loop stalled, so the guardian stopped the robot. Check the host's load."

Asked = list[tuple[Read, "asyncio.Future[Values | None]"]]


class Loop:
    def __init__(
        self,
        config: Config,
        connection: Connection,
        lease: Lease,
        ticker: Ticker,
        publish: Callable[[Frame], None],
    ) -> None:
        self._config, self._connection, self._lease, self._publish = config, connection, lease, publish
        self._scheduler = connection.scheduler
        self._clock = asyncio.get_running_loop().time
        self._misses: Counter[str] = Counter()
        self._sensors: dict[Sensor, Values] = {}
        self._command = (0, 0)
        self._sent = 0.0
        self._spare = SpareReads(config.slack_s, self._store)
        self.ticker = ticker
        self.ticks = 0
        self.last_reading: float | None = None
        self.watchers = 0
        self.telemetry = False
        self.resting_needs = Needs(("proximity", "speeds"))
        self.connected()

    def connected(self) -> None:
        """Take up the line as it was just found."""
        line, config = self._connection.line, self._config
        self.robot: Robot = line.model.robot(line.optics, config.period_s, config.max_speed_mm_s)
        self._resting = line.plan(self.resting_needs, (), None)
        self._misses.clear()

    async def stop(self) -> None:
        self._command = (0, 0)
        await self._connection.stop()

    async def wake(self, moving: bool) -> None:
        await self.ticker.wake(paced=not (moving and self._config.free_run))

    async def rest(self) -> Frame:
        """A tick with the motors off. A line too slow for it in one period is no overrun."""
        if self._resting.worst_s > self._config.period_s * 0.9:
            self.ticker.pause()
        await self.wake(moving=False)
        return await self.tick(None)

    async def tick(self, driver: Driver | None) -> Frame:
        """Follows `wake`. With no driver the motors get a stop."""
        plan = driver.plan if driver else self._resting
        frame = Frame(self.ticks + 1, time.time(), State.IDLE, driver.source.name if driver else None)
        if driver:
            self._lease.hold(self._config.period_s + plan.worst_s + STEP_TIMEOUT_S)
        reads = plan.reads(driver.ticks if driver else 0)
        asked = self._ask(reads + plan.afterwards)
        try:
            whole = await self._collect(asked[: len(reads)])
            sensed = self._clock()
            thinking = self._think(driver, frame) if driver and whole else None
            await self._collect(asked[len(reads) :])
            self._tally("the sensors", whole)
            if driver and thinking and (result := await self._answer(driver, thinking)):
                frame.answer, frame.telemetry = result.wheels, result.telemetry
                self._command = self._units(result.wheels)
            elif not driver:
                self._command = (0, 0)
            thought = self._clock()
            if plan.needs.motors:
                await self._drive(frame)
        finally:
            for _, reply in asked:
                reply.cancel()
            self.ticker.done()
        self._record(frame, plan, sensed, thought)
        return frame

    def _ask(self, reads: Sequence[Read]) -> Asked:
        """All at once, so that each goes out the moment the one before is answered."""
        if not reads:
            self.ticker.start()
        return [
            (read, self._scheduler.ask(read.command, may_write=None if index else self.ticker.start))
            for index, read in enumerate(reads)
        ]

    async def _collect(self, asked: Asked) -> bool:
        whole = True
        for read, reply in asked:
            values = await reply
            self._tally(f"`{read.command}`", values is not None)
            if values is None:
                whole = False
            else:
                self._store(read, values)
        return whole

    def _store(self, read: Read, values: Values) -> None:
        self.last_reading = self._clock()
        self._sensors[read.sensor] = self._connection.readings.store(read, values, self.last_reading)

    def _tally(self, what: str, came: bool) -> None:
        self._misses[what] = 0 if came else self._misses[what] + 1
        if self._misses[what] >= MISSES or self._connection.trouble:
            raise self._connection.lost(f"no good reply from {what} in {MISSES} ticks in a row.")

    def _think(self, driver: Driver, frame: Frame) -> "asyncio.Future[Result] | None":
        if driver.ticks == 0:
            driver.since = self.ticker.deadline - 1e-6
        driver.ticks += 1
        reading = self._connection.readings.reading(driver.needs, self._clock(), driver.since)
        thinking = driver.step(reading, self.telemetry or self.watchers > 0, False) if reading else None
        frame.reading = reading if thinking else None
        return thinking

    async def _answer(self, driver: Driver, thinking: "asyncio.Future[Result]") -> Result | None:
        """None if it is too late to send in this tick. The motors then keep their last command."""
        if self._config.free_run:
            return driver.check(await thinking)
        if not thinking.done():
            await asyncio.wait([thinking], timeout=self.ticker.deadline + self._config.period_s * 0.85 - self._clock())
        return driver.check(thinking.result()) if thinking.done() else None

    def _units(self, wheels: Wheels) -> tuple[int, int]:
        unit = self.robot.speed_unit_mm_s
        limit = int(self.robot.max_speed_mm_s / unit + 1e-9)
        return round(max(-limit, min(limit, wheels[0] / unit))), round(max(-limit, min(limit, wheels[1] / unit)))

    async def _drive(self, frame: Frame) -> None:
        left, right = self._command
        command = self._connection.line.model.drive(left, right)
        overlap = self._config.free_run and frame.reading is not None  # the next step's first read goes right behind
        reply = await self._scheduler.ask(command, may_write=self._may_drive, overlap=overlap)
        if self._lease.lapsed and self._command != (0, 0):
            raise Fault(LAPSED)
        self._tally("the motors", reply is not None and not (overlap and self._scheduler.unconfirmed > 1))
        frame.command_mm_s = left * self.robot.speed_unit_mm_s, right * self.robot.speed_unit_mm_s

    def _may_drive(self) -> bool:
        self._sent = self._clock()
        return self._command == (0, 0) or not (self._lease.lapsed or self._connection.trouble)

    def _record(self, frame: Frame, plan: Plan, sensed: float, thought: float) -> None:
        self.ticks += 1
        started = max(self.ticker.started, self.ticker.deadline)
        frame.sensors, self._sensors = self._sensors, {}
        if speeds := frame.sensors.get("speeds"):
            frame.speeds_mm_s = speeds[0] * self.robot.speed_unit_mm_s, speeds[1] * self.robot.speed_unit_mm_s
        frame.lateness_s = started - self.ticker.deadline
        frame.sense_s, frame.think_s, frame.act_s = (
            sensed - started,
            thought - sensed,
            self._clock() - thought,
        )
        if frame.answer is not None and plan.needs.motors:
            frame.sense_to_act_s = self._sent - sensed
        self._publish(frame)
        if self.watchers and not self._config.free_run:
            next_deadline = self.ticker.deadline + self._config.period_s
            self._spare.ask(self._scheduler, self._connection.line, plan, next_deadline)

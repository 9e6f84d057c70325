"""A controller as the loop sees it: a slot in a worker, and a plan for the line."""

import asyncio
from collections.abc import Sequence

from kheperad.api import Needs, Reading, Robot, Sensor, Source
from kheperad.daemon.jobs import Build, Job, Restart, Result, Step
from kheperad.daemon.workers import Worker
from kheperad.errors import KheperaError
from kheperad.protocol.plan import Line, Plan
from kheperad.protocol.readings import Readings

BUILD_TIMEOUT_S = 120.0
STEP_TIMEOUT_S = 0.2


class Fault(KheperaError):
    """The controller failed, or drove the robot into trouble."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.traceback = traceback


class Driver:
    plan: Plan

    def __init__(self, worker: Worker, slot: str, source: Source, also: Sequence[Sensor]) -> None:
        self.worker, self.source = worker, source
        self._slot, self._also = slot, also
        self._pending: asyncio.Future[Result] | None = None
        self.needs = Needs()
        self.warnings: list[str] = []
        self.seed = 0
        self.ticks = 0
        """In which all that was asked of the robot came, since the controller was built."""
        self.since = 0.0
        """Readings older than this are from before its time."""

    async def build(self, robot: Robot, line: Line, period_s: float | None, seed: int) -> None:
        """Also takes a trial step, which finds plain mistakes and lets lazy code compile."""
        built = await self._do(Build(self._slot, self.source, robot, seed))
        self.needs, self.warnings = built.needs, built.warnings
        self.fit(line, period_s)
        await self._do(Step(self._slot, Readings(line).blank(self.needs), telemetry=True, snapshot=True))
        await self.restart(seed)

    def fit(self, line: Line, period_s: float | None) -> None:
        try:
            self.plan = line.plan(self.needs, self._also, period_s)
        except KheperaError as error:
            raise self.fault(str(error)) from error

    async def restart(self, seed: int) -> None:
        await self._do(Restart(self._slot, seed))
        self._pending, self.seed, self.ticks = None, seed, 0

    def step(self, reading: Reading, telemetry: bool, snapshot: bool) -> "asyncio.Future[Result] | None":
        """None while it is still busy with an earlier step. A late answer is never used."""
        if self._pending is not None:
            if not self._pending.done():
                return None
            self.check(self._pending.result())
        self._pending = self.worker.submit(Step(self._slot, reading, telemetry, snapshot), STEP_TIMEOUT_S)
        return self._pending

    def check(self, result: Result) -> Result:
        if result.error is not None:
            raise self.fault(result.error, result.traceback)
        return result

    def fault(self, cause: str, traceback: str = "") -> Fault:
        named = cause if cause.startswith(self.source.name + ":") else f"{self.source.name}: {cause}"
        return Fault(named, traceback)

    async def _do(self, job: Job) -> Result:
        return self.check(await self.worker.submit(job, BUILD_TIMEOUT_S))

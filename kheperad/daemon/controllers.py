"""A controller as the loop sees it: a plan for the line, and a slot in a worker."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence

from msgspec.structs import replace

from kheperad.api import Needs, Reading, Robot, Sensor, Source
from kheperad.daemon.jobs import Build, Job, Restart, Result, Step
from kheperad.daemon.workers import Worker
from kheperad.errors import KheperaError
from kheperad.messages import Frame, Keyframe
from kheperad.protocol.plan import Line, Plan
from kheperad.protocol.readings import Readings

BUILD_TIMEOUT_S = 120.0
STEP_TIMEOUT_S = 0.2
KEYFRAME_S = 5.0
MOST_REPEATED_BYTES = 2**16
FAULT_CAUSES = ("controller", "stall", "guardian")


class Fault(KheperaError):
    """The controller failed, or drove the robot into trouble."""

    def __init__(self, message: str, traceback: str = "", cause: str = "controller") -> None:
        super().__init__(message)
        self.traceback, self.cause = traceback, cause


class Pilot(ABC):
    """Whoever the loop gives readings to, and takes wheel speeds from."""

    plan: Plan

    def __init__(self, name: str) -> None:
        self.name = name
        self.patience_s = STEP_TIMEOUT_S
        self.ticks = 0
        """In which all that was asked of the robot came, since it began."""
        self.unanswered = 0
        """Readings in a row whose answer was not in time for the motors."""
        self.since = 0.0
        """Readings older than this are from before its time."""

    @abstractmethod
    def step(self, frame: Frame, reading: Reading, telemetry: bool) -> "asyncio.Future[Result] | None": ...

    def too_slow(self) -> None:
        raise self.fault(f"it missed {self.unanswered} ticks in a row. A step has to fit within its tick.")

    def check(self, result: Result) -> Result:
        if result.error is not None:
            raise self.fault(result.error, result.traceback)
        return result

    def fault(self, cause: str, traceback: str = "") -> Fault:
        return Fault(cause if cause.startswith(f"{self.name}:") else f"{self.name}: {cause}", traceback)


class Driver(Pilot):
    _keyframe: Keyframe

    def __init__(self, worker: Worker, slot: str, source: Source, also: Sequence[Sensor]) -> None:
        super().__init__(source.name)
        self.worker, self.source = worker, source
        self._slot, self._also = slot, also
        self._pending: asyncio.Future[Result] | None = None
        self._steps = self._keyframe_due = 0
        self.needs = Needs()
        self.warnings: list[str] = []
        self.seed = 0

    async def build(self, robot: Robot, line: Line, period_s: float | None, seed: int) -> None:
        """Also takes a trial step, which finds plain mistakes and lets lazy code compile."""
        built = await self._do(Build(self._slot, self.source, robot, seed))
        self.needs, self.warnings = built.needs, built.warnings
        self.fit(line, period_s)
        repeated = self.source if len(self.source.data or b"") <= MOST_REPEATED_BYTES else None
        self._keyframe = Keyframe(repeated, seed, robot, self.needs, is_reset=self._slot == "reset")
        await self._do(Step(self._slot, Readings(line).blank(self.needs), telemetry=True, snapshot=True))
        await self.restart(seed)

    def fit(self, line: Line, period_s: float | None) -> None:
        try:
            self.plan = line.plan(self.needs, self._also, period_s)
        except KheperaError as error:
            raise self.fault(str(error)) from error

    async def restart(self, seed: int) -> None:
        await self._do(Restart(self._slot, seed))
        self._pending, self.seed = None, seed
        self.ticks = self.unanswered = self._steps = self._keyframe_due = 0

    def step(self, frame: Frame, reading: Reading, telemetry: bool) -> "asyncio.Future[Result] | None":
        """None while it is still busy with an earlier step. A late answer is never used."""
        if self._pending is not None:
            if not self._pending.done():
                return None
            self.check(self._pending.result())
        wants_keyframe = self._steps >= self._keyframe_due
        self._pending = self.worker.submit(Step(self._slot, reading, telemetry, wants_keyframe), STEP_TIMEOUT_S)
        if wants_keyframe:
            frame.keyframe = replace(self._keyframe, seed=self.seed)
            self._keyframe_due = self._steps + round(KEYFRAME_S / self._keyframe.robot.period_s)
        frame.step, self._steps = self._steps, self._steps + 1
        return self._pending

    def want_keyframe(self) -> None:
        self._keyframe_due = 0

    async def _do(self, job: Job) -> Result:
        return self.check(await self.worker.submit(job, BUILD_TIMEOUT_S))

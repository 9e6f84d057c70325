"""A controller as the loop sees it: a plan for the line, and a slot in a worker."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from msgspec.structs import replace

from kheperad.api import Inputs, Needs, Reading, Sensor, Wheels
from kheperad.api.driver import Driver, Plan, Values
from kheperad.api.errors import KheperaError
from kheperad.daemon.faults import Fault
from kheperad.daemon.workers.jobs import Build, Job, Reply, Restart, Think
from kheperad.daemon.workers.worker import Worker
from kheperad.rpc.messages import Keyframe
from kheperad.tasks.episode import TOP_SPEED_MM_S

BUILD_TIMEOUT_S = 120.0
STEP_TIMEOUT_S = 0.2
MOST_UNANSWERED = 3
KEYFRAME_S = 5.0
MOST_REPEATED_BYTES = 2**16


@dataclass
class Watchers:
    """Who follows the frames, which decides how much goes into them."""

    count: int = 0
    arrivals: int = 0
    """Of watchers, so far. Each needs a keyframe to begin with."""
    wants_telemetry: bool = False
    """Even with no watcher."""

    def join(self, is_new: bool = True) -> None:
        """One that asks again is not counted twice, but gets another keyframe."""
        self.count += is_new
        self.arrivals += 1

    def leave(self) -> None:
        self.count -= 1

    def want_telemetry(self) -> None:
        self.wants_telemetry = True


class Sensed(NamedTuple):
    """What a tick has read by the time that its pilot is asked."""

    tick: int
    reading: Reading
    sensors: dict[Sensor, Values]
    speeds_mm_s: Wheels | None


class Thinking(NamedTuple):
    """A step that has begun."""

    reading: Reading
    reply: "asyncio.Future[Reply]"
    step: int | None = None
    keyframe: Keyframe | None = None


class Pilot(ABC):
    """Whoever the loop gives readings to, and takes wheel speeds from."""

    def __init__(self, name: str, plan: Plan) -> None:
        self.name, self.plan = name, plan
        self.patience_s = STEP_TIMEOUT_S
        """How long the motors may keep their last command for want of an answer."""
        self.ticks = 0
        """In which all that was asked of the robot came, since it began."""
        self._since = 0.0

    def count_tick(self, deadline: float) -> float:
        """Returns when it began: older readings are from before its time."""
        if self.ticks == 0:
            self._since = deadline - 1e-6
        self.ticks += 1
        return self._since

    @abstractmethod
    def step(self, sensed: Sensed, watchers: Watchers) -> Thinking | None: ...

    def answer(self, thinking: "asyncio.Future[Reply]") -> Reply | None:
        """Called when the motors can wait no longer. None if the step is not done."""
        return thinking.result() if thinking.done() else None


def fault_of(name: str, cause: str, traceback: str = "") -> Fault:
    return Fault(cause if cause.startswith(f"{name}:") else f"{name}: {cause}", traceback)


def _checked(name: str, result: Reply) -> Reply:
    if result.error is not None:
        raise fault_of(name, result.error, result.traceback)
    return result


def _planned(name: str, driver: Driver, needs: Needs, also: Sequence[Sensor], period_s: float | None) -> Plan:
    try:
        return driver.plan(needs, also, period_s)
    except KheperaError as error:
        raise fault_of(name, str(error)) from error


class PluginPilot(Pilot):
    """A plugin's controller, in a slot of a worker."""

    def __init__(self, worker: Worker, build: Build, plan: Plan, also: Sequence[Sensor], built: Reply) -> None:
        super().__init__(build.source.name, plan)
        self.worker, self.seed, self.warnings = worker, build.seed, built.warnings
        self.top_speed_mm_s = built.top_speed_mm_s or TOP_SPEED_MM_S
        self.steps = 0
        self._slot, self._also = build.slot, also
        repeated = build.source if len(build.source.data or b"") <= MOST_REPEATED_BYTES else None
        self._keyframe = Keyframe(repeated, build.seed, build.robot, plan.needs, is_reset=build.slot == "reset")
        self._pending: asyncio.Future[Reply] | None = None
        self._unanswered = self._keyframe_due = self._greeted = 0

    @classmethod
    async def built(
        cls, worker: Worker, build: Build, driver: Driver, also: Sequence[Sensor], period_s: float | None
    ) -> Self:
        """Also takes a trial step, which finds plain mistakes and lets lazy code compile."""
        name = build.source.name
        result = _checked(name, await worker.submit(build, BUILD_TIMEOUT_S))
        pilot = cls(worker, build, _planned(name, driver, result.needs, also, period_s), also, result)
        await pilot._do(Think(build.slot, Inputs(result.needs, build.robot).blank(), telemetry=True, snapshot=True))
        await pilot.restart(build.seed)
        return pilot

    def fit(self, driver: Driver, period_s: float | None) -> None:
        self.plan = _planned(self.name, driver, self.plan.needs, self._also, period_s)

    async def restart(self, seed: int) -> None:
        await self._do(Restart(self._slot, seed))
        self._pending, self.seed = None, seed
        self.ticks = self.steps = self._unanswered = self._keyframe_due = 0

    def step(self, sensed: Sensed, watchers: Watchers) -> Thinking | None:
        """None while it is still busy with an earlier step. If that never ends, the worker is ended."""
        self._unanswered += 1
        if self._pending is not None:
            if not self._pending.done():
                return None
            _checked(self.name, self._pending.result())
        keyframe = None
        if self.steps >= self._keyframe_due or self._greeted != watchers.arrivals:
            keyframe, self._greeted = replace(self._keyframe, seed=self.seed), watchers.arrivals
            self._keyframe_due = self.steps + round(KEYFRAME_S / self._keyframe.robot.period_s)
        telemetry = watchers.wants_telemetry or watchers.count > 0
        job = Think(self._slot, sensed.reading, telemetry, snapshot=keyframe is not None)
        self._pending = self.worker.submit(job, STEP_TIMEOUT_S)
        self.steps += 1
        return Thinking(sensed.reading, self._pending, self.steps - 1, keyframe)

    def answer(self, thinking: "asyncio.Future[Reply]") -> Reply | None:
        """A late answer is never used."""
        if thinking.done():
            self._unanswered = 0
            return _checked(self.name, thinking.result())
        waited_s = (self._unanswered - 1) * self._keyframe.robot.period_s
        if self._unanswered >= MOST_UNANSWERED and waited_s >= self.patience_s:
            raise fault_of(
                self.name, f"it missed {self._unanswered} ticks in a row. A step has to fit within its tick."
            )
        return None

    async def _do(self, job: Job) -> Reply:
        return _checked(self.name, await self.worker.submit(job, BUILD_TIMEOUT_S))

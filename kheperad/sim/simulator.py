"""The batch simulator: many epochs at once, on the same body, sensors and fitness as the virtual robot."""

import functools
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from kheperad.api import Needs, Source, registry
from kheperad.api.errors import KheperaError
from kheperad.batch import STEP, Array, Batch, aligned, blocks, columns, kernel, refuse_other_inputs
from kheperad.lanes import LANES
from kheperad.sim import trials
from kheperad.sim.conditions import Conditions
from kheperad.sim.robots import NO_ROOM
from kheperad.sim.world import make_world
from kheperad.tasks import fingerprint
from kheperad.tasks.episode import FITNESS, RESET_LIMIT_S, RESET_S, Fitness

BLOCKS_PER_CALL = 64
"""Compiled code does not notice Ctrl+C, so it is given this much at a time."""


@dataclass(frozen=True)
class Outcomes:
    """One entry per epoch."""

    fitness: NDArray[np.float64]
    collisions: Array
    stuck_cycles: Array
    reset_cycles: Array
    cycles: int
    paths: Array
    """(epoch, cycle, column), if asked for. The columns are x, y, the heading's cosine and sine, and the gap."""


def compiled(fitness: Fitness) -> Fitness:
    """With the values that its globals and closure have at this moment."""
    return _compiled(fitness, None if fitness in FITNESS.values() else fingerprint.of_code(fitness))


@functools.cache
def _compiled(fitness: Fitness, made_of: str | None) -> Fitness:
    if made_of is None:
        return kernel(trials.SCORE)(fitness)
    try:
        function: Fitness = numba.njit(trials.SCORE, error_model="numpy")(fitness)
    except (numba.core.errors.NumbaError, TypeError) as error:
        raise KheperaError(
            f"the fitness function must take (left, right, proximity) and be plain enough for numba: {error}"
        ) from error
    plain, fast = np.array(fingerprint.probed(fitness)), np.array(fingerprint.probed(function))
    differs = np.isfinite(plain) & ~np.isclose(plain, fast, rtol=1e-4, atol=1e-6)
    if differs.any() and fingerprint.of_values(fitness) != fingerprint.VARIES:
        raise KheperaError(
            "the fitness function gives other values when compiled. numba keeps the first values of the globals "
            "in any function that it calls, so pass those as arguments."
        )
    return function


def beyond_compiled_loop(needs: Needs) -> str | None:
    """What only stepping from Python does."""
    if not needs.motors:
        return "motors=False"
    return f"camera_every={needs.camera_every}" if needs.camera_every != 1 and needs.pixels else None


def refuse_unless_compilable(needs: Needs) -> None:
    refuse_other_inputs(needs)
    if lacking := beyond_compiled_loop(needs):
        raise KheperaError(f"the compiled simulator cannot run a controller with {lacking}. Leave it out of its needs.")


@functools.cache
def _by_address(function: Any, signature: Any) -> Any:
    """Given a kernel as an argument, numba looks up its address at each call, which takes longer than a cycle."""
    pointer = numba.types.CompileResultWAP(function.get_compile_result(signature))
    pointer._numba_type_ = numba.typeof(pointer)
    return pointer


@functools.cache
def _threads(jobs: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(jobs - 1)


class Simulator:
    def __init__(
        self,
        conditions: Conditions,
        needs: Needs,
        paints: Sequence[np.random.Generator],
        fitness: Fitness | None = None,
        jobs: int = 1,
    ) -> None:
        """There is one set of stripes for each of `paints`."""
        trial, line = conditions.trial, conditions.robot.line()
        self.conditions, self.needs, self.line, self.jobs = conditions, needs, line, jobs
        self.fitness = fitness or FITNESS[trial.fitness]
        extremes = line.optics and not {"brightest", "darkest"}.isdisjoint(needs.sensors)
        self.pixels = tuple(range(line.optics.pixels)) if line.optics and extremes else needs.pixels
        setting = conditions.arena, conditions.physics, line.model, line.optics
        self.world = make_world(*setting, self.pixels, paints, needs.khepera_ring)
        self.reset_world = make_world(*setting, (), paints)
        self._reset = registry.build(Source(trial.reset), conditions.described_robot(), 0)
        proximity = "proximity" in needs.sensors
        delay_s = self._wire_delay_s() if conditions.physics.delay_s is None else conditions.physics.delay_s
        self.schedule = trials.Schedule(
            float(trial.period_s),
            float(delay_s),
            float(trial.top_speed_mm_s),
            trial.cycles(RESET_S),
            trial.cycles(RESET_LIMIT_S),
            senses_proximity=proximity or fitness is not None,
            first_input=0 if proximity else len(self.world.sensors),
        )

    def _wire_delay_s(self) -> float:
        """Of a tick's requests, with replies of middling length."""
        try:
            plan = self.line.plan(self.needs, self.line.model.motion_sensors, self.conditions.trial.period_s)
        except KheperaError as error:
            raise KheperaError(f"the controller cannot run on this robot: {error}") from error
        reads = [read.command for read in plan.reads(0) + plan.afterwards]
        size = sum(read.shortest + read.longest for read in reads) / 2 + len(self.line.model.drive(10, 10).request)
        return size * self.line.model.byte_s(self.line.baud)

    def reset_batch(self, seeds: NDArray[np.uint32]) -> Batch:
        batch = self._reset.batch(seeds)
        if batch is None or self._reset.needs != Needs(("proximity",)):
            raise KheperaError(f"trial.reset: {self.conditions.trial.reset} must be batched, and need only proximity.")
        return batch

    def in_parallel(self, work: Callable[[slice], Any], count: int) -> list[Any]:
        """Share `count` blocks among the threads. No block's result depends on how."""
        if self.jobs == 1 or count == 1:
            return [work(slice(first, first + BLOCKS_PER_CALL)) for first in range(0, count, BLOCKS_PER_CALL)]
        results = []
        for first in range(0, count, BLOCKS_PER_CALL * self.jobs):
            size = min(count - first, BLOCKS_PER_CALL * self.jobs)
            edges = sorted({first + size * job // self.jobs for job in range(self.jobs + 1)})
            ours, *others = itertools.starmap(slice, itertools.pairwise(edges))
            futures = [_threads(self.jobs).submit(work, part) for part in others]
            results += [work(ours), *(future.result() for future in futures)]
        return results


class Epochs:
    """Epochs in progress, one per robot. Making it places the robots and runs their reset."""

    def __init__(self, simulator: Simulator, robots: Array, count: int) -> None:
        """`robots` come from `unplaced`."""
        sim = self.simulator = simulator
        self.robots, self.count, self.cycles = robots, count, 0
        self.inputs = aligned(len(robots), max(len(sim.world.sensors) + len(sim.pixels), len(sim.reset_world.sensors)))
        self.ledgers = aligned(len(robots), trials.LEDGER_ROWS)
        self.sums = np.zeros((len(robots), LANES))
        self._paths: list[Array] = []
        self._score = _by_address(compiled(sim.fitness), trials.SCORE)
        reset = sim.reset_batch(np.zeros(count, np.uint32))

        def begin(part: slice) -> bool:
            state = robots[part], self.inputs[part], self.ledgers[part]
            controller = _by_address(reset.step, STEP), reset.constants, reset.state[part]
            return trials.begin(sim.reset_world, sim.world, sim.schedule, *state, *controller)

        if not all(sim.in_parallel(begin, len(robots))):
            raise KheperaError(NO_ROOM)
        self._refuse_unless_finite(f"trial.reset: {sim.conditions.trial.reset}")

    def _refuse_unless_finite(self, who: str) -> None:
        if self.ledger(trials.NOT_FINITE).any():
            raise KheperaError(f"{who} must give two finite speeds, and gave NaN or infinity.")

    def run(self, batch: Batch, cycles: int, paths: bool = False) -> None:
        refuse_unless_compilable(self.simulator.needs)
        self._advance(batch, cycles, paths)
        self._refuse_unless_finite("the controller")

    def _advance(self, batch: Batch, cycles: int, paths: bool) -> None:
        sim = self.simulator
        path = np.empty((len(self.robots), cycles if paths else 0, trials.PATH_ROWS, LANES), np.float32)

        def run(part: slice) -> None:
            state = self.robots[part], self.inputs[part], self.ledgers[part]
            controller = _by_address(batch.step, STEP), batch.constants, batch.state[part]
            trials.run(sim.world, sim.schedule, *state, *controller, self._score, self.sums[part], cycles, path[part])

        sim.in_parallel(run, len(self.robots))
        self.cycles += cycles
        if paths:
            self._paths.append(path)

    def steer(self, wheels_mm_s: ArrayLike, paths: bool = False) -> None:
        """One cycle, with a (left, right) row for each robot. The caller has checked that they are finite."""
        self._advance(Batch(trials.follow, np.zeros(0, np.float32), blocks(np.transpose(wheels_mm_s))), 1, paths)

    def ledger(self, row: int, rows: int = 1) -> Array:
        return columns(self.ledgers[:, row : row + rows], self.count)

    def outcomes(self) -> Outcomes:
        fitness = self.sums.ravel()[: self.count] / self.cycles
        if not np.isfinite(fitness).all():
            raise KheperaError("the fitness function returned something that is not a finite number.")
        paths = np.zeros((self.count, 0, trials.PATH_ROWS), np.float32)
        if self._paths:
            paths = np.concatenate(self._paths, 1).transpose(0, 3, 1, 2).reshape(-1, self.cycles, trials.PATH_ROWS)
        collisions, stuck, reset = self.ledger(trials.COLLISIONS, 3).T
        return Outcomes(fitness, collisions, stuck, reset, self.cycles, paths[: self.count])

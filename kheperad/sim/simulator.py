"""The simulator: many episodes at once, on the same body and sensors as the virtual robot."""

import functools
import itertools
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kheperad.api import Episode, KheperaError, Needs, Physics, registry
from kheperad.api.blocks import LANES, Array, Batch, aligned, blocks, columns
from kheperad.api.errors import located
from kheperad.sensors import world
from kheperad.sim import cycles, nearby
from kheperad.sim.fitness import compiled_fitness
from kheperad.sim.kernels.calls import address
from kheperad.sim.kernels.compiling import STEP
from kheperad.sim.kernels.steps import batch_of_controller
from kheperad.sim.record import AFTER_A_CYCLE, Record, as_array
from kheperad.sim.scenes import Scenes
from kheperad.sim.senses import Senses
from kheperad.tasks.checked import CheckedTask, episodes_of
from kheperad.tasks.conditions import Conditions
from kheperad.tasks.functions import OfACycle

BLOCKS_PER_CALL = 64
"""Compiled code does not notice Ctrl+C, so it is given this much at a time."""
NO_ROOM = "the arena has no room for the robot where it is to start."


def unplaced(
    seeds: NDArray[np.uint32],
    stripes: ArrayLike = 0,
    black: ArrayLike = 0.0,
    white: ArrayLike = 1.0,
    noise: ArrayLike = 1.0,
) -> Array:
    """A column for each robot at rest that has yet to be given a pose."""
    rows = np.zeros((world.BODY_ROWS, len(seeds)), np.float32)
    rows[world.RANDOM], rows[world.GAP] = seeds.view(np.float32), -1
    rows[world.STRIPES], rows[world.BLACK], rows[world.WHITE], rows[world.NOISE] = stripes, black, white, noise
    return rows


@functools.cache
def _threads(jobs: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(jobs - 1)


class Simulator:
    """What stays the same for all episodes of one kind of controller at one task."""

    def __init__(self, conditions: Conditions, needs: Needs, task: CheckedTask, jobs: int = 1) -> None:
        self.conditions, self.needs, self.task, self.jobs = conditions, needs, task, jobs
        self.robot, self.trial = conditions.described_robot(task), conditions.trial
        self._senses: dict[tuple[frozenset[str], bool], Senses] = {}
        self._delay_s, self._camera_every = conditions.robot.timing(needs, self.robot)
        reset = None if task.task.defines("ready") else self.trial.reset_source
        self.reset = reset and registry.build(reset, self.robot, 0)
        if isinstance(task.task, OfACycle) and task.task.reads_proximity:
            task.observed |= {"proximity"}
        self.silenced: Collection[int] = ()
        """Inputs that the controller gets as 0."""

    @property
    def senses(self) -> Senses:
        return self.senses_in(crowded=False)

    def senses_in(self, crowded: bool) -> Senses:
        if (key := (self.task.observed, crowded)) not in self._senses:
            self._senses[key] = Senses(self.needs, self.robot, self.task.observed, self._camera_every, crowded)
        return self._senses[key]

    def scenes(
        self,
        paints: Sequence[np.random.Generator],
        draws: Sequence[np.random.Generator] = (),
        robots: Sequence[Physics] = (),
    ) -> Scenes:
        """One set of stripes for each of `paints`. If the task draws scenes, one of those for each of `draws`.
        `robots` have a scene each, in place of the experiment's physics."""
        arenas = [self.conditions.arena] * max(1, len(robots))
        if self.task.draws_scenes:
            arenas = [self.task.scene(self.conditions.arena, draw) for draw in draws]
        return Scenes(arenas, robots or [self.conditions.physics] * len(arenas), self.robot, self._delay_s, paints)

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


class Episodes:
    """Episodes in progress, one per robot. Making it places the robots, runs their reset and reads their sensors."""

    def __init__(
        self, simulator: Simulator, scenes: Scenes, bodies: Array, scene: ArrayLike = 0, recorded_cycles: int = 0
    ) -> None:
        """`bodies` come from `unplaced`, and `scene` says which of `scenes` each is in."""
        sim = self.simulator = simulator
        self.count, self.cycles, self._arenas = bodies.shape[1], 0, scenes.arenas
        self.senses = sim.senses_in(scenes.are_crowded)
        self._gather = nearby.address_of_gather() if scenes.are_crowded else 0
        self._scene = np.zeros(self.count, np.intp) + np.asarray(scene) % len(scenes.arenas)
        self._scenes, self._which = scenes.blocks(self.senses, self._scene, apart=sim.task.keeps_state)
        self._paint, self._lamp_rows = scenes.paint(self.senses), scenes.lamp_rows
        self.blocks = aligned(len(self._which), self.senses.size)
        self.blocks[:, : world.BODY_ROWS] = blocks(bodies)
        for name, value in sim.task.task.keeps.items():
            self.blocks[:, self.senses.rows[name]] = value
        self.feed = self.senses.feed.copy()
        self.feed[list(sim.silenced)] = cycles.ZERO
        self._inputs, self._steering = aligned(len(self.blocks), len(self.feed)), aligned(len(self.blocks), 2)
        self.sums = np.zeros((len(self.blocks), LANES))
        """Of a fitness that is compiled into the loop, over the cycles so far."""
        self._score, self._ring = 0, (0, 0)
        if isinstance(task := sim.task.task, OfACycle):
            self._score = address(compiled_fitness(task.function), cycles.SCORE)
            ring = self.senses.rows["proximity"] if task.reads_proximity else slice(0, 0)
            self._ring = ring.start, ring.stop
        shown = {*sim.task.observed, *sim.task.task.keeps}
        sensors = {name: rows for name, rows in self.senses.rows.items() if name in shown}
        self.record = Record(sensors, sim.task.task.keeps, len(self.blocks), recorded_cycles, self.count)
        self._recorded_cycles = recorded_cycles
        self._has_python_work = sim.task.keeps_state or bool(self.senses.in_python)
        self._steered = self._steering_loop()
        self._begin()

    def _begin(self) -> None:
        sim = self.simulator
        if not cycles.place(self._scenes, self._which, self.blocks):
            raise KheperaError(NO_ROOM)
        if sim.reset:
            batch = batch_of_controller(sim.reset, np.zeros(self.count, np.uint32))
            if batch is None or sim.reset.needs != Needs(("proximity",)):
                raise KheperaError(f"trial.reset: {sim.trial.reset} must be compiled, and need only proximity.")
            ring, step = self.senses.table_of(["proximity"]), address(batch.step, STEP)
            lasts = sim.task.reset_cycles(sim.trial)

            def reset(part: slice) -> None:
                robots = self._paint, self._scenes, self._which[part], self.blocks[part], self._gather
                cycles.reset(ring, *robots, step, batch.constants, batch.state[part], *lasts)

            sim.in_parallel(reset, len(self.blocks))
            self._refuse_unless_finite(f"trial.reset: {sim.trial.reset}")
        self._steered(-1, 0)
        self._sense_in_python()

    def _refuse_unless_finite(self, who: str) -> None:
        if self.blocks[:, cycles.NOT_FINITE].any():
            raise KheperaError(f"{who} must give two finite speeds, and gave NaN or infinity.")

    def _loop(self, batch: Batch, part: slice) -> Callable[[int, int], None]:
        """The compiled loop for those blocks. It takes the first cycle and the end."""
        sim, record, step = self.simulator, self.record, address(batch.step, STEP)
        robots = self.senses.table, self._paint, self._scenes, self._which[part], self.blocks[part], self._gather
        controller = self.feed, self._inputs[part], step, batch.constants, batch.state[part], sim.needs.motors
        scoring = self._score, self._ring, float(sim.trial.top_speed_mm_s), self.sums[part]
        arguments: tuple[Any, ...] = *robots, *controller, *scoring, record.rows, record.seen, record.cycles[part]
        return functools.partial(cycles.run, *arguments)

    def _steering_loop(self) -> Callable[[int, int], None]:
        return self._loop(Batch(cycles.follow, _NOTHING, self._steering), slice(None))

    def run(self, batch: Batch, count: int) -> None:
        """So many cycles. They are taken one at a time if the task or a sensor has work to do in Python."""
        first, end = self.cycles, self.cycles + count
        if 0 < self._recorded_cycles < end:
            raise KheperaError("the episode is over.")
        if self._has_python_work:
            loop = self._loop(batch, slice(None))  # too little work to share
            for _ in range(count):
                self._cycle(loop)
        else:
            self.simulator.in_parallel(lambda part: self._loop(batch, part)(first, end), len(self.blocks))
            self.cycles = end
        self._refuse_unless_finite("the controller")

    def _cycle(self, loop: Callable[[int, int], None]) -> None:
        """A record that is full begins again at its start."""
        at = self.cycles % self._recorded_cycles if self._recorded_cycles else self.cycles
        loop(at, at + 1)
        self.cycles += 1
        if self._has_python_work:
            if self.simulator.task.keeps_state:
                self._update()
            self._sense_in_python()

    def steer(self, wheels_mm_s: ArrayLike) -> None:
        """One cycle, with a (left, right) row for each robot."""
        self._put(self._steering, wheels_mm_s)
        self._cycle(self._steered)
        self._refuse_unless_finite("the controller")

    def _put(self, rows: Array, values: ArrayLike) -> None:
        """Into blocks, from a row for each robot."""
        table = np.zeros((len(rows) * LANES, rows.shape[1]), np.float32)
        table[: self.count] = np.asarray(values).reshape(self.count, -1)
        rows[:] = table.reshape(len(rows), LANES, -1).swapaxes(1, 2)

    def _update(self) -> None:
        for name, values in self.simulator.task.update(self.latest()).items():
            if name == "lamps":
                self._put(self._scenes[:, self._lamp_rows], values)
            else:
                self._put(self.blocks[:, self.senses.rows[name]], values)
                self.record.cycles[:, self._last, self.record.spans[name]] = self.blocks[:, self.senses.rows[name]]

    @property
    def _last(self) -> int:
        """Where the record has the last cycle."""
        return (self.cycles - 1) % max(1, self._recorded_cycles)

    def present(self, name: str) -> NDArray[Any] | None:
        """An array of the body as it stands, as one cycle."""
        rows = AFTER_A_CYCLE.get(name)
        return rows and as_array(name, self.blocks[:, None, rows], self.count, name == "gap_mm")

    def _sense_in_python(self) -> None:
        if not self.senses.in_python:
            return
        for name, kind in self.senses.in_python.items():
            rows = self.blocks[:, self.senses.rows[name]]
            try:
                self._put(
                    rows,
                    np.broadcast_to(kind.simulate(self._episodes(self.present, 1)), (self.count, 1, rows.shape[1])),
                )
            except Exception as error:
                raise KheperaError(f"the sensor `{name}`: {located(error)}") from error
        cycles.read_all(self.senses.roughening, self._paint, self._scenes, self._which, self.blocks)

    def _episodes(self, arrays: Callable[[str], NDArray[Any] | None], length: int) -> Episode:
        def array(name: str) -> NDArray[Any] | None:
            if name == "lamps":
                return columns(self._scenes[self._which, self._lamp_rows], self.count).reshape(self.count, -1, 3)
            return np.ones((self.count, length), bool) if name == "running" else arrays(name)

        return episodes_of(array, self.simulator.robot, self.simulator.trial, self._arenas, self._scene)

    def latest(self) -> Episode:
        """The last cycle alone."""
        return self._episodes(self.record.arrays(slice(self._last, self._last + 1)), 1)

    def so_far(self) -> Episode:
        episodes = self._episodes(self.record.arrays(slice(self.cycles)), self.cycles)
        self.simulator.task.cut_short(episodes)
        return episodes

    def inputs(self) -> Array:
        """What each robot's controller gets next."""
        return columns(self.blocks[:, self.feed], self.count)

    def row(self, row: int) -> Array:
        return self.blocks[:, row].ravel()[: self.count]


_NOTHING = np.zeros(0, np.float32)

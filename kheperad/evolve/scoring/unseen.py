"""Tests any controller in the simulator, on stripes and starts that training never draws."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kheperad.api import Controller, Source, registry
from kheperad.api.errors import KheperaError
from kheperad.evolve.experiment import Experiment, load_experiment
from kheperad.evolve.scoring.intervals import mean_interval
from kheperad.robots.kteam.plan import CAMERA_SENSORS
from kheperad.sim.conditions import Conditions, Stream, stream
from kheperad.sim.robots import BLACK, WHITE, unplaced
from kheperad.sim.simulator import Epochs, Outcomes, Simulator, beyond_compiled_loop
from kheperad.sim.stepping import step_through
from kheperad.tasks.episode import Fitness

CYCLES_AT_ONCE = 2**17
TRIALS_AT_ONCE = 256
CELL_MM = 50
GREY = 0.5


class Assessment(Struct, frozen=True):
    """Means over the trials. A trial is one reset and one epoch."""

    fitness: float
    fitness_interval: tuple[float, float] | None
    collisions_per_minute: float
    time_stuck: float
    area_covered: float
    """The part of the floor's 50 mm squares that the robot's centre enters."""
    function: str
    trials: int
    blind: bool

    def rows(self) -> list[tuple[str, str]]:
        interval = " (95% interval {:.3f} to {:.3f})".format(*self.fitness_interval) if self.fitness_interval else ""
        return [
            (f"{self.function} fitness", f"{self.fitness:.3f}{interval}"),
            ("collisions a minute", f"{self.collisions_per_minute:.2f}"),
            ("time stuck", f"{self.time_stuck:.1%}"),
            ("area covered", f"{self.area_covered:.1%}"),
        ]


def conditions_for(
    source: Source, file: str | Path | None = None, changes: Mapping[str, Any] | None = None
) -> Experiment:
    """Those of the source's preset if it has one, else those that the controller was made for."""
    base = registry.named(registry.owner(source)).experiment(source)
    return load_experiment(source.preset, file, changes, base)


def unseen_trials(
    source: Source,
    conditions: Conditions,
    trials: int,
    seed: int = 0,
    blind: bool = False,
    fitness: Fitness | None = None,
    watch: Callable[[Controller], None] | None = None,
) -> Iterator[Outcomes]:
    """With paths. `watch` is shown the first trial's controller after each cycle."""
    robot, cycles = conditions.described_robot(), conditions.trial.cycles(conditions.trial.seconds)
    controller = registry.build(source, robot, seed)
    if blind and not any(sensor in CAMERA_SENSORS for sensor in controller.needs.sensors):
        raise KheperaError(f"{source.name}: uses no camera, so blinding it would change nothing.")
    at_once = max(16, min(TRIALS_AT_ONCE, CYCLES_AT_ONCE // cycles))
    for first in range(0, trials, at_once):
        draws = [stream(seed, Stream.UNSEEN, trial) for trial in range(first, min(trials, first + at_once))]
        body_seeds, brain_seeds = np.array([draw.integers(2**32, size=2, dtype=np.uint32) for draw in draws]).T.copy()
        robots = unplaced(body_seeds, np.arange(len(draws)), *((GREY, GREY) if blind else (BLACK, WHITE)))
        epochs = Epochs(Simulator(conditions, controller.needs, draws, fitness), robots, len(draws))
        try:
            if batch := None if watch or beyond_compiled_loop(controller.needs) else controller.batch(brain_seeds):
                epochs.run(batch, cycles, paths=True)
            else:
                controllers = [registry.build(source, robot, int(seed)) for seed in brain_seeds]
                step_through(epochs, controllers, cycles, True, watch)
        except KheperaError as error:
            raise KheperaError(f"{source.name}: {error}") from error
        yield epochs.outcomes()


def area_covered(outcomes: Outcomes, conditions: Conditions) -> NDArray[np.float64]:
    columns, rows = -(-conditions.arena.width_mm // CELL_MM), -(-conditions.arena.height_mm // CELL_MM)
    cells = np.sort(outcomes.paths[:, :, 0] // CELL_MM * rows + outcomes.paths[:, :, 1] // CELL_MM, axis=1)
    return np.asarray((1 + np.count_nonzero(np.diff(cells, axis=1), axis=1)) / (columns * rows))


def summarise(parts: list[NDArray[np.float64]], function: str, blind: bool) -> Assessment:
    fitness, *others = np.concatenate(parts, axis=1)
    collisions, stuck, area = (float(values.mean()) for values in others)
    return Assessment(
        float(fitness.mean()), mean_interval(fitness), collisions, stuck, area, function, len(fitness), blind
    )


def measures(outcomes: Outcomes, conditions: Conditions) -> NDArray[np.float64]:
    minutes = outcomes.cycles * conditions.trial.period_s / 60
    rates = outcomes.collisions / minutes, outcomes.stuck_cycles / outcomes.cycles
    return np.stack([outcomes.fitness, *rates, area_covered(outcomes, conditions)])


def assess(
    source: Source,
    conditions: Conditions | None = None,
    trials: int = 200,
    seed: int = 0,
    blind: bool = False,
    fitness: Fitness | None = None,
) -> Assessment:
    """`blind` holds the camera at a constant grey."""
    conditions = conditions or conditions_for(source)
    parts = [measures(part, conditions) for part in unseen_trials(source, conditions, trials, seed, blind, fitness)]
    return summarise(parts, fitness.__name__ if fitness else conditions.trial.fitness, blind)

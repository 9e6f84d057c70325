"""What `khepera-evolve test` tells of a controller."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kheperad.api import Source
from kheperad.evolve.experiment import conditions_for
from kheperad.evolve.scoring.intervals import mean_interval, score_rows
from kheperad.evolve.scoring.rollouts import unseen_trials
from kheperad.sim.outcomes import Outcomes
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.conditions import Conditions
from kheperad.tasks.episode import Fitness
from kheperad.tasks.loading import OwnTask

CELL_MM = 50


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
    success: float | None = None
    """The share of trials that the task counts as solved. None if it does not say."""

    def rows(self) -> list[tuple[str, str]]:
        return [
            *score_rows(self.function, self.fitness, self.fitness_interval, self.success),
            ("collisions a minute", f"{self.collisions_per_minute:z.2f}"),
            ("time stuck", f"{self.time_stuck:.1%}"),
            ("area covered", f"{self.area_covered:.1%}"),
        ]


def area_covered(outcomes: Outcomes) -> NDArray[np.float64]:
    episodes = outcomes.episodes
    assert episodes
    columns, rows = np.moveaxis(episodes.of_scene(lambda arena: (arena.width_mm, arena.height_mm)) / CELL_MM, -1, 0)
    columns, rows = np.ceil(columns).astype(float), np.ceil(rows).astype(float)
    cells = episodes.pose[..., 0] // CELL_MM * rows + episodes.pose[..., 1] // CELL_MM
    cells = np.sort(np.where(episodes.running, cells, cells[:, :1]), axis=1)
    return np.asarray((1 + np.count_nonzero(np.diff(cells, axis=1), axis=1)) / (columns * rows)[:, 0])


def measures(outcomes: Outcomes, period_s: float) -> NDArray[Any]:
    rates = outcomes.collisions / (outcomes.cycles * period_s / 60), outcomes.stuck_cycles / outcomes.cycles
    success = np.full(len(outcomes.fitness), np.nan) if outcomes.success is None else outcomes.success
    return np.stack([outcomes.fitness, *rates, area_covered(outcomes), success])


def assessed(parts: Iterable[Outcomes], conditions: Conditions, task: CheckedTask, blind: bool = False) -> Assessment:
    fitness, *others = np.concatenate([measures(part, conditions.trial.period_s) for part in parts], axis=1)
    collisions, stuck, area, success = (float(values.mean()) for values in others)
    figures = float(fitness.mean()), mean_interval(fitness), collisions, stuck, area
    return Assessment(*figures, task.name, len(fitness), blind, None if np.isnan(success) else success)


def side_by_side(results: Mapping[str, Assessment]) -> list[list[str]]:
    """A header, and a row for each."""
    has_success = any(one.success is not None for one in results.values())
    rows = [["", "fitness", *["success"] * has_success]]
    for name, one in results.items():
        rows.append([name, f"{one.fitness:z.3f}", *[f"{one.success or 0:.1%}"] * has_success])
    return rows


def assess(
    source: Source,
    conditions: Conditions | None = None,
    trials: int = 200,
    seed: int = 0,
    blind: bool = False,
    fitness: Fitness | None = None,
    task: OwnTask | None = None,
) -> Assessment:
    """Score a controller on unseen trials, as `khepera-evolve test` does.

    `blind` holds the camera at a constant grey.
    """
    conditions = conditions or conditions_for(source)
    checked = conditions.checked_task(fitness, task)
    return assessed(unseen_trials(source, conditions, checked, trials, seed, blind), conditions, checked, blind)

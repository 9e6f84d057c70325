"""What `khepera-evolve test --socket` tells of a controller."""

import functools
import statistics
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from kheperad.api import KheperaError, Source, registry
from kheperad.client import Client
from kheperad.evolve.scoring.intervals import mean_interval, score_rows
from kheperad.evolve.scoring.stepped import SteppedRobot, misfit, scored_episode
from kheperad.robots.calibration import check_applied_once
from kheperad.tasks.conditions import Conditions
from kheperad.tasks.readings import prepare


class RobotAssessment(Struct, frozen=True):
    """Means over the trials. A trial is one reset and one epoch."""

    fitness: float
    fitness_interval: tuple[float, float] | None
    function: str
    trials: int
    success: float | None
    """None if the task does not say, or if it takes a simulator to tell."""
    left_out: int
    """Cycles whose readings were lost or impossible."""
    robot_s: float

    def rows(self) -> list[tuple[str, str]]:
        rows = score_rows(self.function, self.fitness, self.fitness_interval, self.success)
        return [*rows, ("cycles left out", str(self.left_out))]


def assess_on_robot(
    source: Source,
    conditions: Conditions,
    socket: str | Path,
    trials: int = 10,
    seed: int = 0,
    began: float | None = None,
    say: Callable[[str], None] = lambda text: None,
) -> RobotAssessment:
    task, trial, scores = conditions.checked_task(), conditions.trial, []
    with Client(socket, began) as client:
        status = client.status()
        robot = replace(status.robot, task_inputs=tuple(task.task.keeps))
        if cause := misfit(robot, trial):
            raise KheperaError(f"{socket}: {cause}")
        if not source.force:
            check_applied_once(conditions.physics, status.calibrated)
        wished = prepare(task, robot, trial, wished=["success"], arena=conditions.arena)
        stepped = SteppedRobot(task, trial, conditions.arena, robot, status.operator_mark)
        stepped.client = client
        for number in range(trials):
            make = functools.partial(registry.build, source, robot, seed + number)
            scores.append(scored_episode(stepped, make, trial.seconds, wished))
            say(f"trial {number + 1}/{trials}: fitness {scores[-1].fitness:.3f}")
    fitness, solved = [one.fitness for one in scores], [one.success for one in scores if one.success is not None]
    return RobotAssessment(
        *(statistics.fmean(fitness), mean_interval(fitness), task.name, trials),
        success=statistics.fmean(solved) if solved else None,
        left_out=sum(one.left_out for one in scores),
        robot_s=round(stepped.steps * robot.period_s, 3),
    )

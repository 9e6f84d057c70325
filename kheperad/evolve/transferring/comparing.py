"""`khepera-evolve compare`: one controller in the simulator and on a robot."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self

from msgspec import Struct

from kheperad.api import Source
from kheperad.client import Client
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.scoring.intervals import score_rows
from kheperad.evolve.scoring.on_robots import on_its_model
from kheperad.evolve.scoring.robot_trials import assess_on_robot
from kheperad.evolve.scoring.unseen import assess
from kheperad.tasks.conditions import Conditions

SIMULATED_TRIALS = 200
TOLERANCE = 0.03
"""Of the larger fitness."""
VERDICTS = {
    "agree": "They agree: the gap is smaller than {tolerance:.3f}.",
    "differ": "They differ by more than {tolerance:.3f}. Check that the robot's arena and starts are the "
    "experiment's. If they are, a new `khepera-evolve fit` may bring the simulator nearer.",
    "undecided": "Undecided: these trials cannot tell whether the gap is smaller than {tolerance:.3f}. More would.",
}


class Score(Struct, frozen=True):
    fitness: float
    fitness_interval: tuple[float, float] | None
    trials: int
    success: float | None = None

    @property
    def margin(self) -> float:
        return self.fitness - self.fitness_interval[0] if self.fitness_interval else math.inf


class Comparison(Struct, frozen=True):
    function: str
    simulated: Score
    robot: Score
    gap: float
    """The robot's fitness less the simulator's."""
    gap_interval: tuple[float, float] | None
    tolerance: float
    verdict: Literal["agree", "differ", "undecided"]
    """Whether the gap's interval lies within the tolerance, outside it, or across its edge."""

    @classmethod
    def of(cls, function: str, simulated: Score, robot: Score, tolerance: float | None = None) -> Self:
        gap, margin = robot.fitness - simulated.fitness, math.hypot(simulated.margin, robot.margin)
        tolerance = tolerance or TOLERANCE * max(abs(simulated.fitness), abs(robot.fitness))
        agrees, differs = abs(gap) + margin <= tolerance, abs(gap) - margin > tolerance
        interval = (gap - margin, gap + margin) if math.isfinite(margin) else None
        verdict: Literal["agree", "differ", "undecided"] = "agree" if agrees else "differ" if differs else "undecided"
        return cls(function, simulated, robot, gap, interval, tolerance, verdict)

    def rows(self) -> list[tuple[str, str]]:
        rows = []
        for place, score in (("simulator", self.simulated), ("robot", self.robot)):
            (_, fitness), *success = score_rows(self.function, score.fitness, score.fitness_interval, score.success)
            rows.append((place, ", ".join([f"{fitness} in {score.trials} trials", *map(" ".join, success)])))
        return [*rows, ("gap", score_rows("", self.gap, self.gap_interval, None)[0][1])]

    def conclusion(self) -> str:
        return VERDICTS[self.verdict].format(tolerance=self.tolerance)

    def __str__(self) -> str:
        heading = score_rows(self.function, self.robot.fitness, None, None)[0][0]
        return "\n".join([heading, *(f"  {name:<10} {text}" for name, text in self.rows()), self.conclusion()])


def in_simulation(source: Source, conditions: Conditions, seed: int) -> tuple[str, Score]:
    found = assess(source, conditions, SIMULATED_TRIALS, seed)
    return found.function, Score(found.fitness, found.fitness_interval, found.trials, found.success)


def compare(
    source: Source,
    conditions: Experiment,
    socket: str | Path | None = None,
    trials: int = 10,
    seed: int = 0,
    tolerance: float | None = None,
    began: float | None = None,
    say: Callable[[str], None] = lambda text: None,
) -> Comparison:
    """Score one controller in the simulator and on a robot, and say whether the two agree.

    `trials` are those on the robot.
    """
    with Client(socket) as client:
        conditions, path = on_its_model(conditions, client.status().robot.model, str(client.path)), client.path
    function, simulated = in_simulation(source, conditions, seed)
    found = assess_on_robot(source, conditions, path, trials, seed, began, say)
    robot = Score(found.fitness, found.fitness_interval, trials, found.success)
    return Comparison.of(function, simulated, robot, tolerance)

"""Controllers that were not evolved. A champion that does no better than these has learnt nothing."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Controller, KheperaError, Needs, Reading, Robot, Source, Wheels, registry
from kheperad.api.blocks import Batch, blocks
from kheperad.evolve.scoring.rollouts import Build, unseen_trials
from kheperad.evolve.scoring.unseen import Assessment, assessed
from kheperad.sim import cycles
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.conditions import Conditions

FASTEST_BRAITENBERG_MM_S = 1000.0


class Steady(Controller):
    """It reads nothing."""

    needs = Needs()

    def __init__(self, wheels: Wheels) -> None:
        self._wheels = wheels

    def step(self, reading: Reading) -> Wheels:
        return self._wheels

    def batch(self, seeds: NDArray[np.uint32]) -> Batch:
        return Batch(cycles.follow, np.zeros(0, np.float32), blocks(np.array(self._wheels)[:, None], len(seeds)))


def _builders(top_speed_mm_s: float, robot: Robot) -> dict[str, Build]:
    avoider = Source("braitenberg", options={"speed_mm_s": min(top_speed_mm_s, FASTEST_BRAITENBERG_MM_S)})
    builders: dict[str, Build] = {
        "standing still": lambda robot, seed: Steady((0.0, 0.0)),
        "blind circle": lambda robot, seed: Steady((top_speed_mm_s / 2, top_speed_mm_s)),
    }
    if robot.bearings_deg:
        builders["Braitenberg"] = lambda robot, seed: registry.build(avoider, robot, seed)
    return builders


def baselines(
    conditions: Conditions,
    task: CheckedTask,
    trials: int = 200,
    seed: int = 0,
    say: Callable[[str], None] = lambda text: None,
) -> dict[str, Assessment]:
    """In the scenes and from the starts of `assess`. A robot with no proximity sensors has no Braitenberg."""
    results = {}
    for name, build in _builders(conditions.trial.top_speed_mm_s, conditions.described_robot()).items():
        try:
            parts = unseen_trials(Source(name), conditions, task, trials, seed, build=build)
            results[name] = assessed(parts, conditions, task)
        except KheperaError as error:  # as when a task divides by the distance driven
            say(f"A baseline has no score. {error}")
    return results

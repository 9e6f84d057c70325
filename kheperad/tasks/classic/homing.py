"""Keep moving, and return to a charger before the battery is empty. After Floreano and Mondada, 1996."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from kheperad.api import Episode, KheperaError, Task
from kheperad.tasks.classic.measures import clearness, over_black, wheel_speeds

AWAY = 0.7
"""The share of the cycles that a successful robot spends off the charger."""

PRESET = {
    "task": {"name": "homing"},
    "arena": {
        "width_mm": 400,
        "height_mm": 450,
        "stripes": False,
        "patches": [{"centre_mm": [0, 0], "radius_mm": 80}],
        "lamp": {"centre_mm": [20, 20]},
    },
    "controller": {"plugin": "mlp", "inputs": ["proximity", "ambient", "floor", "battery"], "hidden": 0},
    "search": {"algorithm": "cma", "sigma": 1.0, "population": 49, "generations": 60},
    "trial": {"seconds": 60, "epochs": 8},
    "variation": {"shared": True},
}


class Homing(Task):
    presets = {"homing": PRESET}  # noqa: RUF012
    keeps = {"battery": 1.0}  # noqa: RUF012

    def __init__(self, battery_s: float = 20.0) -> None:
        if not (isinstance(battery_s, int | float) and battery_s > 0):
            raise KheperaError(f"task.options.battery_s must be a number of seconds above 0, not {battery_s!r}.")
        self._battery_s = battery_s

    def update(self, now: Episode) -> Mapping[str, ArrayLike]:
        drain = now.period_s / self._battery_s
        left = now.battery - drain
        # Less than half a cycle's charge is only rounding.
        return {"battery": np.where(over_black(now), 1, left * (left > drain / 2))}

    def ends(self, episodes: Episode) -> ArrayLike:
        return episodes.battery <= 0

    def reward(self, episodes: Episode) -> ArrayLike:
        left, right = wheel_speeds(episodes)
        return np.asarray((abs(left) + abs(right)) / 2 * clearness(episodes) * ~over_black(episodes))

    def success(self, episodes: Episode) -> ArrayLike:
        return np.asarray((episodes.last(episodes.battery) > 0) & ((~over_black(episodes)).mean(axis=1) >= AWAY))

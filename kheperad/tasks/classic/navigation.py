"""Drive fast and straight round a loop of corridor, away from its walls. After Floreano and Mondada, 1994."""

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from kheperad.api import Episode, Task, convert
from kheperad.tasks.classic.measures import clearness, drive, laps, wheel_speeds

PRESET = {
    "task": {"name": "navigation"},
    "arena": {
        "width_mm": 800,
        "height_mm": 500,
        "stripes": False,
        "boxes": [{"centre_mm": [400, 250], "size_mm": [560, 260]}],
    },
    "controller": {"plugin": "mlp", "inputs": ["proximity"], "hidden": 0},
    "search": {"algorithm": "cma", "sigma": 1.0, "population": 33, "generations": 100},
    "trial": {"seconds": 60, "epochs": 4},
    "variation": {"shared": True},
}


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    absolute_speeds: bool = False
    """As the authors had it."""


class Navigation(Task):
    presets = {"navigation": PRESET}  # noqa: RUF012

    def __init__(self, **options: object) -> None:
        self._options = convert(options, Options, "task.options")

    def reward(self, episodes: Episode) -> ArrayLike:
        left, right = wheel_speeds(episodes)
        straightness = 1 - np.sqrt(abs(left - right) / 2)
        return np.asarray(drive(episodes, self._options.absolute_speeds) * straightness * clearness(episodes))

    def success(self, episodes: Episode) -> ArrayLike:
        middle = episodes.of_scene(lambda arena: (arena.width_mm / 2, arena.height_mm / 2))
        return np.asarray((laps(episodes, middle) >= 1).any(axis=1) & ~episodes.touching.any(axis=1))

"""Keep moving, and return to a charger before the battery is empty. After Floreano and Mondada, 1996."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import ArrayLike

from kheperad.api import Episode, Task, convert
from kheperad.tasks.classic.measures import clearness, drive, over_black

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
    "search": {"algorithm": "cma", "sigma": 1.0, "population": 25, "generations": 100},
    "trial": {"seconds": 60, "epochs": 16},
    "variation": {"shared": True},
}


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    battery_s: Annotated[float, Meta(ge=1, le=3600)] = 20.0
    absolute_speeds: bool = False
    """As the authors had it."""


class Homing(Task):
    presets = {"homing": PRESET}  # noqa: RUF012
    keeps = {"battery": 1.0}  # noqa: RUF012

    def __init__(self, **options: object) -> None:
        self._options = convert(options, Options, "task.options")

    def update(self, now: Episode) -> Mapping[str, ArrayLike]:
        drain = now.period_s / self._options.battery_s
        left = now.battery - drain
        # Less than half a cycle's charge is only rounding.
        return {"battery": np.where(over_black(now), 1, left * (left > drain / 2))}

    def ends(self, episodes: Episode) -> ArrayLike:
        return episodes.battery <= 0

    def reward(self, episodes: Episode) -> ArrayLike:
        return np.asarray(drive(episodes, self._options.absolute_speeds) * clearness(episodes) * ~over_black(episodes))

    def success(self, episodes: Episode) -> ArrayLike:
        return np.asarray((episodes.last(episodes.battery) > 0) & ((~over_black(episodes)).mean(axis=1) >= AWAY))

"""Pass a light, and later turn to the side that it came from. After Jakobi, 1997."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from kheperad.api import Arena, Box, Episode, Lamp, Start, Task, Wall
from kheperad.api.task import Numbers

CORRIDOR_MM = 130, 230
STEM_MM, ARM_MM = 500.0, 300.0
GOAL_MM = 200.0
"""Into an arm."""
BEAM_MM, LAMP_REACH_MM = 80.0, 500.0
HIDDEN_MM = 50.0
"""The screens that make the beam end this far behind the stem's wall, where infrared cannot feel them."""

PRESET = {
    "task": {"name": "t-maze"},
    "arena": {"stripes": False},
    "controller": {"plugin": "ctrnn", "inputs": ["proximity", "ambient"], "hidden": 2},
    "search": {"algorithm": "cma", "sigma": 0.3, "population": 64, "generations": 300},
    "trial": {"seconds": 20, "epochs": 8, "reset": "none"},
    "variation": {"shared": True},
}


def _into_arm_mm(episodes: Episode) -> Numbers:
    """Below 0 in the stem and the junction."""
    x, width = episodes.pose[..., 0], episodes.of_scene(lambda arena: arena.width_mm)
    return np.asarray(ARM_MM - np.minimum(x, width - x))


class TMaze(Task):
    presets = {"t-maze": PRESET}  # noqa: RUF012

    def scene(self, arena: Arena, random: np.random.Generator) -> Arena:
        """A block on each side makes the stem. The lamp stands on one, between two screens."""
        corridor, is_left = random.uniform(*CORRIDOR_MM), random.random() < 0.5
        width, halfway = 2 * ARM_MM + corridor, STEM_MM / 2
        rim, mouth = (0.0, ARM_MM - HIDDEN_MM) if is_left else (width, width - ARM_MM + HIDDEN_MM)
        return replace(
            arena,
            width_mm=width,
            height_mm=STEM_MM + corridor,
            boxes=tuple(Box((x, halfway), (ARM_MM, STEM_MM)) for x in (ARM_MM / 2, width - ARM_MM / 2)),
            walls=tuple(Wall((rim, y), (mouth, y)) for y in (halfway - BEAM_MM / 2, halfway + BEAM_MM / 2)),
            lamp=Lamp((rim + (mouth - rim) / 10, halfway), LAMP_REACH_MM),
            start=Start((width / 2 - 20, width / 2 + 20), (60, 80), (70, 110)),
        )

    def ends(self, episodes: Episode) -> ArrayLike:
        return _into_arm_mm(episodes) >= GOAL_MM

    def fitness(self, episodes: Episode) -> ArrayLike:
        up_mm = np.minimum(episodes.last(episodes.pose)[:, 1], STEM_MM)
        along_mm = np.clip(episodes.last(_into_arm_mm(episodes)), 0, GOAL_MM)
        return np.asarray((up_mm + along_mm) / (STEM_MM + GOAL_MM) + self.success(episodes))

    def success(self, episodes: Episode) -> Numbers:
        lamp_is_left = episodes.of_scene(lambda arena: arena.all_lamps[0].centre_mm[0] < ARM_MM) > 0
        is_left = episodes.pose[..., 0] < ARM_MM
        return episodes.last((_into_arm_mm(episodes) >= GOAL_MM) & (is_left == lamp_is_left))

"""Tell a small post from the walls by infrared alone, and stay beside it. After Nolfi, 1997."""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from kheperad.api import Arena, Episode, Post, Start, Task
from kheperad.api.task import Numbers
from kheperad.tasks.classic.measures import distance_mm

POST_RADIUS_MM, POST_X_MM, POST_Y_MM = 12.5, (100, 300), (100, 200)
START_MM, START_WITHIN_MM = (200, 320), 50
NEAR_MM = 60.0
"""From the robot's body to the post's."""

PRESET = {
    "task": {"name": "cylinder"},
    "arena": {"width_mm": 400, "height_mm": 400, "stripes": False},
    "controller": {"plugin": "ctrnn", "inputs": ["proximity"], "hidden": 2},
    "search": {"algorithm": "cma", "sigma": 0.25, "population": 32, "generations": 500},
    "trial": {"seconds": 50, "epochs": 8, "reset": "none"},
    "variation": {"shared": True},
}


class Cylinder(Task):
    presets = {"cylinder": PRESET}  # noqa: RUF012

    def scene(self, arena: Arena, random: np.random.Generator) -> Arena:
        """An arena's own post or start stays."""
        post = Post((random.uniform(*POST_X_MM), random.uniform(*POST_Y_MM)), POST_RADIUS_MM)
        away_mm, angle = START_WITHIN_MM * math.sqrt(random.random()), random.uniform(0, math.tau)
        x, y = START_MM[0] + away_mm * math.cos(angle), START_MM[1] + away_mm * math.sin(angle)
        start = Start((x, x), (y, y)) if arena.start == Start() else arena.start
        return replace(arena, posts=arena.posts or (post,), start=start)

    def ends(self, episodes: Episode) -> ArrayLike:
        return episodes.touching

    def reward(self, episodes: Episode) -> Numbers:
        post = episodes.of_scene(lambda arena: (*arena.posts[0].centre_mm, arena.posts[0].radius_mm))
        return np.asarray(distance_mm(episodes, post) - post[..., 2] - episodes.robot.diameter_mm / 2 < NEAR_MM)

    def success(self, episodes: Episode) -> ArrayLike:
        return episodes.last(self.reward(episodes) & ~episodes.touching)

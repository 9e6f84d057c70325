"""Find a lamp among posts that hide it, and stay there. After Braitenberg, 1984."""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from kheperad.api import Arena, Episode, Lamp, Post, Task
from kheperad.tasks.classic.measures import distance_mm

POSTS, POST_RADIUS_MM = 3, 25.0
MARGIN = 1 / 6
"""Of the arena's side. Nothing is placed nearer to a wall."""
APART = 1 / 5
"""Of the arena's shorter side. In the preset's arena a robot then fits between any two posts."""
NEAR_MM = 100.0

PRESET = {
    "task": {"name": "light"},
    "arena": {"width_mm": 600, "height_mm": 600, "stripes": False},
    "controller": {"plugin": "mlp", "inputs": ["proximity", "ambient"], "hidden": 0},
    "search": {"algorithm": "cma", "sigma": 1.0, "population": 49, "generations": 100},
    "trial": {"seconds": 30, "epochs": 8},
    "variation": {"shared": True},
}


class Light(Task):
    presets = {"light": PRESET}  # noqa: RUF012
    reset_s = 5.0

    def scene(self, arena: Arena, random: np.random.Generator) -> Arena:
        """An arena that has a lamp of its own stays as it is."""
        if arena.all_lamps:
            return arena
        size, places = np.array([arena.width_mm, arena.height_mm]), list[tuple[float, float]]()
        while len(places) <= POSTS:
            x, y = (size * random.uniform(MARGIN, 1 - MARGIN, 2)).tolist()
            if all(math.dist((x, y), place) >= APART * size.min() for place in places):
                places.append((x, y))
        posts = tuple(Post(place, POST_RADIUS_MM) for place in places[1:])
        return replace(arena, lamp=Lamp(places[0]), posts=arena.posts + posts)

    def reward(self, episodes: Episode) -> ArrayLike:
        return np.asarray(episodes.ambient.max(axis=-1))

    def success(self, episodes: Episode) -> ArrayLike:
        lamp = episodes.of_scene(lambda arena: arena.all_lamps[0].centre_mm)
        return episodes.last(distance_mm(episodes, lamp)) <= NEAR_MM

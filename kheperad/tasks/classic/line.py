"""Follow a closed black line with three floor sensors, as in many a class."""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from kheperad.api import Arena, Episode, Line, Start, Task
from kheperad.api.task import Numbers
from kheperad.tasks.classic.measures import drive, laps, over_black

POINTS = 32
RADIUS = 0.31
"""Of the arena's sides."""
WAVES = {2: 0.1, 3: 0.14, 4: 0.1}
"""The radius swells and shrinks so many times in a lap, by up to this share of itself."""
OFF_MM = 30.0
"""From the robot's centre to the middle of the line."""

PRESET = {
    "task": {"name": "line"},
    "robot": {"model": "epuck"},
    "arena": {"width_mm": 900, "height_mm": 900, "stripes": False},
    "controller": {"plugin": "mlp", "inputs": ["floor"], "hidden": 0},
    "search": {"algorithm": "cma", "sigma": 1.0, "population": 25, "generations": 40},
    "trial": {"seconds": 60, "epochs": 8},
    "variation": {"shared": True},
}


def _random_line(arena: Arena, random: np.random.Generator) -> Line:
    angles = np.arange(POINTS) * math.tau / POINTS
    waves = (random.uniform(0, most) * np.cos(k * angles + random.uniform(0, math.tau)) for k, most in WAVES.items())
    radii = RADIUS * (1 + sum(waves))
    xs, ys = arena.width_mm * (0.5 + radii * np.cos(angles)), arena.height_mm * (0.5 + radii * np.sin(angles))
    points = list(zip(xs.tolist(), ys.tolist(), strict=True))
    return Line((*points, points[0]))


def _off_line_mm(episodes: Episode) -> Numbers:
    points = episodes.of_scene(lambda arena: arena.lines[0].points_mm)
    corners, place = points[..., 0] + 1j * points[..., 1], episodes.pose[..., 0] + 1j * episodes.pose[..., 1]
    nearest = np.full(place.shape, np.inf)
    for k in range(corners.shape[-1] - 1):
        piece, offset = corners[..., k + 1] - corners[..., k], place - corners[..., k]
        nearest = np.fmin(nearest, abs(offset - piece * np.clip((offset / piece).real, 0, 1)))
    return nearest


class LineFollowing(Task):
    presets = {"line": PRESET}  # noqa: RUF012

    def scene(self, arena: Arena, random: np.random.Generator) -> Arena:
        """The robot starts on the line, facing along it either way. An arena's own line or start stays."""
        lines = arena.lines or (_random_line(arena, random),)
        points = lines[0].points_mm[:: random.choice((1, -1))]
        first = random.integers(len(points) - 1)
        (x, y), (next_x, next_y) = points[first : first + 2]
        heading = math.degrees(math.atan2(next_y - y, next_x - x))
        start = Start((x, x), (y, y), (heading - 10, heading + 10)) if arena.start == Start() else arena.start
        return replace(arena, lines=lines, start=start)

    def ready(self, now: Episode) -> ArrayLike:
        """A robot that has lost the line would hand its successor a hopeless start."""
        return over_black(now)

    def reward(self, episodes: Episode) -> ArrayLike:
        return np.asarray(drive(episodes) * over_black(episodes))

    def success(self, episodes: Episode) -> ArrayLike:
        middle = episodes.of_scene(lambda arena: np.mean(arena.lines[0].points_mm, axis=0))
        return np.asarray((laps(episodes, middle) >= 1).any(axis=1) & (_off_line_mm(episodes) < OFF_MM).all(axis=1))

"""Reach a goal that lies behind a dead end, so that getting nearer to it leads nowhere. After Lehman and Stanley, 2011.

The walls, robot and network have the sizes of Kheperax's standard maze, on a square of 1 m.
"""

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from kheperad.api import Arena, Episode, KheperaError, Task, convert
from kheperad.api.task import Numbers

GOAL_MM, GOAL_RADIUS_MM = (150.0, 900.0), 50.0
WALLS_MM = [
    ((250, 250), (250, 750)),
    ((140, 450), (0, 650)),
    ((250, 750), (0, 800)),
    ((250, 750), (660, 875)),
    ((355, 0), (525, 185)),
    ((250, 500), (750, 215)),
    ((1000, 250), (435, 550)),
]

PRESET = {
    "task": {"name": "maze"},
    "robot": {"model": "mazebot"},
    "physics": {"lag_s": 0, "speed_noise": 0, "sensor_noise": 0, "delay_s": 0},
    "arena": {
        "width_mm": 1000,
        "height_mm": 1000,
        "stripes": False,
        "walls": [{"start_mm": start, "end_mm": end} for start, end in WALLS_MM],
        "patches": [{"centre_mm": GOAL_MM, "radius_mm": GOAL_RADIUS_MM}],
        "start": {"x_mm": [150, 150], "y_mm": [150, 150], "heading_deg": [90, 90]},
    },
    "controller": {"plugin": "mlp", "inputs": ["rangers", "bumpers"], "hidden": 8, "top_speed_mm_s": 250},
    "search": {"algorithm": "novelty", "population": 500, "generations": 100, "mutation": 0.1, "sigma": 0.3},
    "trial": {"seconds": 25, "epochs": 1, "reset": "none", "top_speed_mm_s": 250},
}


def _goal(arena: Arena) -> tuple[float, float, float]:
    """x, y and radius. It is the arena's first patch, so that an experiment can draw another maze."""
    if not arena.patches or not arena.patches[0].radius_mm:
        raise KheperaError("the maze's goal is the first of arena.patches, which must be a disc.")
    return *arena.patches[0].centre_mm, arena.patches[0].radius_mm


def _at_goal(episodes: Episode) -> Numbers:
    goal, position = episodes.of_scene(_goal), episodes.position
    dx, dy = position[..., 0] - goal[..., 0], position[..., 1] - goal[..., 1]
    return np.asarray(dx * dx + dy * dy < goal[..., 2] ** 2)


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    touch_ends: bool = False
    """As in Kheperax, where a robot that touches a wall never moves again."""


class Maze(Task):
    presets = {"maze": PRESET}  # noqa: RUF012

    def __init__(self, **options: object) -> None:
        self._options = convert(options, Options, "task.options")

    def ends(self, episodes: Episode) -> ArrayLike:
        return _at_goal(episodes) | episodes.touching if self._options.touch_ends else _at_goal(episodes)

    def fitness(self, episodes: Episode) -> ArrayLike:
        away = episodes.last(episodes.position) - episodes.of_scene(_goal)[:, 0, :2]
        return np.asarray(-np.hypot(*away.T))

    def success(self, episodes: Episode) -> ArrayLike:
        return episodes.last(_at_goal(episodes))

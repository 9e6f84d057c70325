"""What several of the tasks measure. Each takes many episodes, and gives a number for each cycle."""

import math

import numpy as np

from kheperad.api import Episode
from kheperad.api.task import Numbers

DARK = 0.5
"""A floor sensor that reads less is over black."""


def wheel_speeds(episodes: Episode) -> tuple[Numbers, Numbers]:
    """Left and right, as measured, over top speed and within -1..1."""
    speeds = np.clip(episodes.speeds / episodes.top_speed_mm_s, -1, 1)
    return speeds[..., 0], speeds[..., 1]


def drive(episodes: Episode, absolute: bool = False) -> Numbers:
    """The mean of the wheels' speeds. If they are taken as `absolute`, shaking on the spot does as well as driving."""
    left, right = wheel_speeds(episodes)
    return np.asarray((abs(left) + abs(right) if absolute else left + right) / 2)


def clearness(episodes: Episode) -> Numbers:
    """One less the highest infrared reading."""
    return np.asarray(1 - episodes.proximity.max(axis=-1))


def over_black(episodes: Episode) -> Numbers:
    """Whether any floor sensor is."""
    return np.asarray(episodes.floor.min(axis=-1) < DARK)


def distance_mm(episodes: Episode, points: Numbers) -> Numbers:
    """From the robot's centre to a point of each episode, as `of_scene` gives them."""
    dx, dy = episodes.pose[..., 0] - points[..., 0], episodes.pose[..., 1] - points[..., 1]
    return np.asarray(np.sqrt(dx * dx + dy * dy))


def laps(episodes: Episode, centres: Numbers) -> Numbers:
    """How many times the robot has gone round a point so far, either way. Driving back undoes a lap."""
    bearing = np.unwrap(np.arctan2(episodes.pose[..., 1] - centres[..., 1], episodes.pose[..., 0] - centres[..., 0]))
    return np.asarray(abs(bearing - bearing[:, :1]) / math.tau)

"""Exact distance sensors, each a ray from the robot's centre: 0 is nothing within reach, and 1 a wall at the centre."""

import math
from collections.abc import Callable

from kheperad.api import Needs, Physics, Robot, SensorKind, Units
from kheperad.lanes import Block, floats, load, store, where
from kheperad.sensors import world
from kheperad.sensors.world import AX, AY, COS, END, SIN, UX, UY, X, Y

COUNTS = 4096
PER_REACH, FIRST = range(2)
"""Of the constants. Then come the cosine and sine of each ray's bearing."""


def sense(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    x, y, cos, sin = load(body, X), load(body, Y), load(body, COS), load(body, SIN)
    for k in range(len(out)):
        ahead, left = load(constants, FIRST + 2 * k), load(constants, FIRST + 2 * k + 1)
        ray_x, ray_y, nearest = ahead * cos - left * sin, ahead * sin + left * cos, floats(1e30)
        for segment in world.segments(scene):
            dx, dy = load(scene, segment + AX) - x, load(scene, segment + AY) - y
            ux, uy = load(scene, segment + UX), load(scene, segment + UY)
            per_slant = 1.0 / (ray_x * uy - ray_y * ux)  # a parallel ray gives infinity or NaN, and so no hit
            distance, along = (dx * uy - dy * ux) * per_slant, (dx * ray_y - dy * ray_x) * per_slant
            hit = (distance > 0.0) & (distance < nearest) & (along > -0.01) & (along < load(scene, segment + END))
            nearest = where(hit, distance, nearest)
        store(out, k, world.digitised(1.0 - nearest * load(constants, PER_REACH), COUNTS, 1 / COUNTS))


class Rangers(SensorKind):
    letters = "ranger"

    def width(self, robot: Robot, needs: Needs) -> int:
        return len(robot.rangers_deg)

    def units(self, robot: Robot) -> Units:
        return Units(COUNTS)

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        rays = [part(math.radians(bearing)) for bearing in robot.rangers_deg for part in (math.cos, math.sin)]
        return sense, [1 / robot.ranger_reach_mm, *rays]

"""Switches on the rim, each along a quarter of it: 1 while a wall touches there, and otherwise 0."""

import math
from collections.abc import Callable

from kheperad.api import Needs, Physics, Robot, SensorKind, Units
from kheperad.lanes import Block, any_lane, floats, load, store, where
from kheperad.sensors import world
from kheperad.sensors.world import AX, AY, COS, GAP, RADIUS, SIN, UX, UY, X, Y

TRAVEL_MM = 0.5
"""A wall this near presses one."""
LEAST_FACING = math.cos(math.radians(46))
"""A little over a quarter, so that a wall dead ahead presses both front ones, however it rounds."""


def sense(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    """The constants are the cosine and sine of the bearing of each one's middle."""
    for k in range(len(out)):
        store(out, k, floats(0.0))
    if not any_lane(load(body, GAP) < 2 * TRAVEL_MM):
        return
    reach, cos, sin = load(scene, RADIUS) + TRAVEL_MM, load(body, COS), load(body, SIN)
    x, y = load(body, X), load(body, Y)
    for segment in world.segments(scene):
        dx, dy = load(scene, segment + AX) - x, load(scene, segment + AY) - y
        if not any_lane(abs(dx * load(scene, segment + UY) - dy * load(scene, segment + UX)) < reach):
            continue
        dx, dy = world.offset_to(scene, segment, x, y)
        touches = dx * dx + dy * dy < reach * reach
        ahead, leftward = dx * cos + dy * sin, dy * cos - dx * sin
        for k in range(len(out)):
            facing = ahead * load(constants, 2 * k) + leftward * load(constants, 2 * k + 1)
            store(out, k, where(touches & (facing > load(scene, RADIUS) * LEAST_FACING), 1.0, load(out, k)))


class Bumpers(SensorKind):
    letters = "bumper"

    def width(self, robot: Robot, needs: Needs) -> int:
        return len(robot.bumpers_deg)

    def units(self, robot: Robot) -> Units:
        return Units(1)

    def reach_mm(self, robot: Robot, physics: Physics) -> float:
        return robot.diameter_mm / 2 + TRAVEL_MM

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        return sense, [part(math.radians(bearing)) for bearing in robot.bumpers_deg for part in (math.cos, math.sin)]

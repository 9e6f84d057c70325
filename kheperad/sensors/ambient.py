"""The same ring with its emitters off, which sees lamps: 0 is dark, and 1 bright."""

import math
from collections.abc import Callable

from kheperad.api import Needs, Physics, Robot, SensorKind, Units
from kheperad.lanes import Block, Floats, Mask, floats, inline, load, maximum, sqrt, store, where
from kheperad.sensors import world
from kheperad.sensors.world import AX, AY, END, LAMP_REACH, LAMP_X, LAMP_Y, UX, UY, WINDING, X, Y

NOISE = 0.004
FULL_SCALE, COUNT, FIRST = range(3)
"""Of the constants. Then come the cosine and sine of each sensor's bearing."""


@inline
def shaded(scene: Block, x: Floats, y: Floats, lamp_x: Floats, lamp_y: Floats) -> Mask:
    """An outline blocks only the light that enters it, so a lamp may stand on a post or beyond the rim."""
    blocked = x > x
    for segment in world.segments(scene):
        ax, ay = load(scene, segment + AX), load(scene, segment + AY)
        ux, uy = load(scene, segment + UX), load(scene, segment + UY)
        robot_side, lamp_side = (y - ay) * ux - (x - ax) * uy, (lamp_y - ay) * ux - (lamp_x - ax) * uy
        share = robot_side / (robot_side - lamp_side)
        along = (x + share * (lamp_x - x) - ax) * ux + (y + share * (lamp_y - y) - ay) * uy
        crosses = (robot_side * lamp_side < 0.0) & (along > -0.01) & (along < load(scene, segment + END))
        blocked |= crosses & ((lamp_side > 0.0) | (load(scene, segment + WINDING) == 0.0))
    return blocked


def sense(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    x, y = load(body, X), load(body, Y)
    for k in range(len(out)):
        store(out, k, floats(0.0))
    for lamp in world.lamps(scene):
        lamp_x, lamp_y, reach = load(scene, lamp + LAMP_X), load(scene, lamp + LAMP_Y), load(scene, lamp + LAMP_REACH)
        square = (lamp_x - x) * (lamp_x - x) + (lamp_y - y) * (lamp_y - y) + 1.0
        ahead, leftward = world.in_body_frame(body, lamp_x - x, lamp_y - y, sqrt(square))
        light = where(shaded(scene, x, y, lamp_x, lamp_y), 0.0, reach * reach / (reach * reach + square))
        for k in range(len(out)):
            facing = ahead * load(constants, FIRST + 2 * k) + leftward * load(constants, FIRST + 2 * k + 1)
            store(out, k, load(out, k) + light * maximum(facing, 0.0))
    for k in range(len(out)):
        value = world.noisy(scene, body, load(out, k), NOISE)
        store(out, k, world.digitised(value, load(constants, FULL_SCALE), load(constants, COUNT)))


class Ambient(SensorKind):
    letters = "light"
    on_a_khepera = Units(-500, 500, lowest=0.0)

    def width(self, robot: Robot, needs: Needs) -> int:
        return len(robot.bearings_deg) if robot.ambient_dark else 0

    def units(self, robot: Robot) -> Units:
        return Units(-robot.ambient_dark, robot.ambient_dark, lowest=0.0)

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        facings = [part(math.radians(bearing)) for bearing in robot.bearings_deg for part in (math.cos, math.sin)]
        return sense, [robot.ambient_dark, 1 / robot.ambient_dark, *facings]

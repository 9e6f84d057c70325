"""Sensors that look down: 0 is black, and 1 white."""

from collections.abc import Callable

from kheperad.api import Needs, Physics, Robot, SensorKind, Units
from kheperad.lanes import Block, Floats, floats, inline, load, maximum, minimum, sqrt, store
from kheperad.sensors import world
from kheperad.sensors.world import AX, AY, COS, GREY, HALF_WIDTH, LENGTH, ROUNDING, SIN, UX, UY, X, Y

NOISE = 0.01
SPOT_MM = 4.0
"""How wide a spot of floor one sensor sees. Both are assumed."""
FULL_SCALE, COUNT, FIRST = range(3)
"""Of the constants. Then come each sensor's place ahead and to the left."""


@inline
def grey_at(scene: Block, x: Floats, y: Floats) -> Floats:
    """A mark is a rectangle with a rounded margin, which makes discs and tape too. The darkest counts."""
    grey = floats(1.0)
    for mark in world.marks(scene):
        dx, dy = x - load(scene, mark + AX), y - load(scene, mark + AY)
        ux, uy, half_length = load(scene, mark + UX), load(scene, mark + UY), load(scene, mark + LENGTH) * 0.5
        beyond = abs(dx * ux + dy * uy - half_length) - half_length
        beside = abs(dy * ux - dx * uy) - load(scene, mark + HALF_WIDTH)
        far, wide = maximum(beyond, 0.0), maximum(beside, 0.0)
        outside_mm = (
            sqrt(far * far + wide * wide) + minimum(maximum(beyond, beside), 0.0) - load(scene, mark + ROUNDING)
        )
        covered = minimum(maximum(0.5 - outside_mm * (1 / SPOT_MM), 0.0), 1.0)
        grey = minimum(grey, 1.0 - covered * (1.0 - load(scene, mark + GREY)))
    return grey


def sense(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    cos, sin = load(body, COS), load(body, SIN)
    for k in range(len(out)):
        ahead, left = load(constants, FIRST + 2 * k), load(constants, FIRST + 2 * k + 1)
        grey = grey_at(scene, load(body, X) + ahead * cos - left * sin, load(body, Y) + ahead * sin + left * cos)
        value = world.noisy(scene, body, grey, NOISE)
        store(out, k, world.digitised(value, load(constants, FULL_SCALE), load(constants, COUNT)))


class Floor(SensorKind):
    def width(self, robot: Robot, needs: Needs) -> int:
        return len(robot.floor_mm)

    def units(self, robot: Robot) -> Units:
        return Units(robot.floor_max)

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        return sense, [robot.floor_max, 1 / robot.floor_max, *(part for place in robot.floor_mm for part in place)]

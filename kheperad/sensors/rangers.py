"""Exact distance sensors, each a ray from the robot's centre: 0 is nothing within reach, and 1 a wall at the centre."""

import math
from collections.abc import Callable

from kheperad.api import KheperaError, Needs, Physics, Robot, SensorKind, Units
from kheperad.lanes import Block, any_lane, load, maximum, scratch, store, where
from kheperad.sensors import world
from kheperad.sensors.world import AX, AY, COS, END, SIN, UX, UY, X, Y

COUNTS = 4096
MOST = 64
RAY_ROWS = 2 * MOST
OVERLAP_MM = 0.01
"""Walls count as a little longer, so that no ray slips through a corner."""
REACH, FIRST = range(2)
"""Of the constants. Then come the cosine and sine of each ray's bearing."""


def sense(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    """Until the end, `out` has one over each distance. That is negative for a wall behind, so the highest counts."""
    x, y, cos, sin, rays = load(body, X), load(body, Y), load(body, COS), load(body, SIN), scratch(RAY_ROWS)
    for k in range(len(out)):
        ahead, left = load(constants, FIRST + 2 * k), load(constants, FIRST + 2 * k + 1)
        store(rays, 2 * k, ahead * cos - left * sin)
        store(rays, 2 * k + 1, ahead * sin + left * cos)
        store(out, k, 1.0 / load(constants, REACH))
    for segment in world.segments(scene):
        ux, uy = load(scene, segment + UX), load(scene, segment + UY)
        dx, dy = load(scene, segment + AX) - x, load(scene, segment + AY) - y
        across = dx * uy - dy * ux
        if not any_lane(abs(across) < load(constants, REACH)):
            continue
        per_across, length = 1.0 / across, load(scene, segment + END) + OVERLAP_MM
        dx, dy = dx - OVERLAP_MM * ux, dy - OVERLAP_MM * uy
        for k in range(len(out)):
            ray_x, ray_y = load(rays, 2 * k), load(rays, 2 * k + 1)
            slant, start_side = ray_x * uy - ray_y * ux, dy * ray_x - dx * ray_y
            is_between_ends = start_side * (start_side + length * slant) < 0.0
            store(out, k, maximum(where(is_between_ends, slant * per_across, 0.0), load(out, k)))
    for k in range(len(out)):
        store(out, k, world.digitised(1.0 - 1.0 / (load(out, k) * load(constants, REACH)), COUNTS, 1 / COUNTS))


class Rangers(SensorKind):
    letters = "ranger"

    def width(self, robot: Robot, needs: Needs) -> int:
        return len(robot.rangers_deg)

    def units(self, robot: Robot) -> Units:
        return Units(COUNTS)

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        if len(robot.rangers_deg) > MOST:
            raise KheperaError(f"a simulated robot can have {MOST} rangers at most.")
        rays = [part(math.radians(bearing)) for bearing in robot.rangers_deg for part in (math.cos, math.sin)]
        return sense, [robot.ranger_reach_mm, *rays]

"""Among many walls, the few that each robot can touch or sense from near by.

They are kept in a small scene of their own, which the body and the short-range sensors take in place of the whole
one, with the same results. A robot's walls are gathered again before it could leave the margin that they cover.
"""

import functools

from numba import types

from kheperad.lanes import LANES, Block, Floats, floats, inline, load, lowest, maximum, scratch, set_lanes, sqrt, store
from kheperad.sensors import world
from kheperad.sensors.world import AX, AY, FAR_MM, LENGTH, PARTS, SEGMENT_ROWS, UX, UY, X, Y
from kheperad.sim import body
from kheperad.sim.kernels.calls import address
from kheperad.sim.kernels.compiling import kernel
from kheperad.sim.kernels.vectors import BLOCK

GATHER = types.boolean(BLOCK, BLOCK, BLOCK)
MARGIN_MM = 30.0
MOST_SEGMENTS = 96

COUNT, FROM_X, FROM_Y, MARGIN, FIRST = range(body.SCENE_ROWS, body.SCENE_ROWS + 5)
"""After a scene's shared rows: how many segments each robot has, where it was then, and how far it may go."""
NEAR_ROWS = FIRST + MOST_SEGMENTS * SEGMENT_ROWS
READY = 4
"""The lane of `PARTS` that says up to which row the segments are filled in. With 0 all is made anew."""


@inline
def _begin(scene: Block, near: Block) -> None:
    for row in range(body.SCENE_ROWS):
        store(near, row, load(scene, row))
    store(near, PARTS, floats(FIRST))
    for row in range(COUNT, FIRST):
        store(near, row, floats(0.0))


@inline
def _farthest(scene: Block, robots: Block) -> Floats:
    """That each robot can get under its new command, in mm."""
    speed = floats(0.0)
    for wheel in range(2):
        gain = load(scene, body.WHEEL_GAIN + wheel) + load(robots, world.SLIP + wheel)
        goal = load(robots, world.TARGET + wheel) * gain
        speed = maximum(speed, maximum(abs(goal), abs(load(robots, world.SPEED + wheel))))
    return 1.0 + speed * load(scene, body.WHOLE_CYCLE + body.DURATION) * (1.0 + 2.0 * load(scene, body.SLIDES))


@inline
def _collect(scene: Block, near: Block, lane: int, within_mm: float) -> int:
    """Returns the row after the robot's last segment, or 0 if there are too many."""
    x, y, row = floats(near[FROM_X, lane]), floats(near[FROM_Y, lane]), FIRST
    for sheet in world.sheets(scene, lane):
        dx, dy = load(scene, sheet + world.CENTRE_X) - x, load(scene, sheet + world.CENTRE_Y) - y
        reach = load(scene, sheet + world.BOUND) + within_mm
        shapes = set_lanes(dx * dx + dy * dy < reach * reach)
        while shapes:
            shape, shapes = world.shape(sheet, lowest(shapes)), shapes & (shapes - 1)
            dx, dy = world.offset_to(scene, shape, x, y)
            sides = set_lanes(dx * dx + dy * dy < within_mm * within_mm)
            while sides:
                side, sides = lowest(sides), sides & (sides - 1)
                if row == NEAR_ROWS:
                    return 0
                if row == near[PARTS, READY]:
                    near[PARTS, READY] = row + SEGMENT_ROWS
                    for part in range(LENGTH + 1):
                        store(near, row + part, floats(FAR_MM if part in (AX, AY) else 0.0))
                for part in (AX, AY, UX, UY, LENGTH):
                    near[row + part, lane] = scene[shape + part, side]
                row += SEGMENT_ROWS
    return row


def gather(scene: Block, robots: Block, near: Block) -> bool:
    """Makes `near` good for the cycle that the robots have just been commanded. False if it has no room."""
    if not near[PARTS, READY]:
        _begin(scene, near)
    farthest = _farthest(scene, robots)
    dx, dy = load(robots, X) - load(near, FROM_X), load(robots, Y) - load(near, FROM_Y)
    leaving = set_lanes(sqrt(dx * dx + dy * dy) + farthest > load(near, MARGIN))
    if not leaving:
        return True
    margins = scratch(1)
    store(margins, 0, maximum(farthest, MARGIN_MM))
    while leaving:
        lane, leaving = lowest(leaving), leaving & (leaving - 1)
        margin, nearest = margins[0, lane], robots[world.GAP, lane] + scene[world.RADIUS, lane]
        near[FROM_X, lane], near[FROM_Y, lane], near[MARGIN, lane] = robots[X, lane], robots[Y, lane], margin
        # The nearest wall must be among them wherever the robot goes, since tasks may ask for its distance.
        end = _collect(scene, near, lane, margin + max(nearest + margin, scene[world.REACH, lane]))
        if not end:
            near[PARTS, READY] = 0
            return False
        for row in range(end, int(near[COUNT, lane]), SEGMENT_ROWS):
            near[row + AX, lane] = FAR_MM
        near[COUNT, lane] = end
    near[PARTS, 3] = 0
    for lane in range(LANES):
        near[PARTS, 3] = max(near[PARTS, 3], near[COUNT, lane])
    return True


@functools.cache
def address_of_gather() -> int:
    return address(kernel(GATHER)(gather), GATHER)

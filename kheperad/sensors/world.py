"""What a simulated sensor is given: a block of 16 robots, and a block with the scene that each is in.

A sensor's kernel is `sense(constants, paint, scene, body, out)`. It writes a row of `out` for each of its
normalised values. `constants` has a row for each number that its `compiled` gave.
"""

from kheperad.lanes import LANES, Block, Floats, Mask, inline, load, maximum, minimum, normal, rint

# Rows of a body.
X, Y, COS, SIN, GAP, RANDOM = range(6)
SPEED, TARGET, SLIP, TRAVEL, MEASURED = range(6, 16, 2)  # each the left wheel's row, with the right one's after it
TOUCHED, BLOCKED = 16, 17  # set to 1 by `advance`, and cleared by whoever counts them
STRIPES, BLACK, WHITE, NOISE = range(18, 22)  # which set of stripes, how bright they look, and sensor noise
LOST, UNSEEN = 22, 24  # of each wheel's speed: what a wall takes, and how much of that its encoder misses
BODY_ROWS = 26

# Rows of a scene. The first lanes of its first row say where its lamps, marks and segments begin, and where they end.
PARTS, RADIUS, SENSOR_NOISE, PAINTED_MM = range(4)
START_X, START_WIDTH, START_Y, START_HEIGHT, START_COS, START_SIN, START_TURN = range(4, 11)
REACH, ATLAS, SHARED_ROWS = range(11, 14)
"""How far from a robot's centre its short-range sensors see, and where its atlas begins. The body's motion follows."""

LAMP_X, LAMP_Y, LAMP_REACH, LAMP_ROWS = range(4)
AX, AY, UX, UY, LENGTH = range(5)
"""A segment of wall or a mark on the floor: its start, direction and length."""
END, ALONG, WINDING, SEGMENT_ROWS = range(5, 9)
"""Of a segment: a little over its length, where its stripes begin, and 1 if it is part of an outline."""
HALF_WIDTH, ROUNDING, GREY, MARK_ROWS = range(5, 9)

CENTRE_X, CENTRE_Y, BOUND, FIRST_SHAPE = range(4)
SHEET_ROWS = FIRST_SHAPE + LANES * SEGMENT_ROWS
"""A scene of many walls also has them as an atlas, for kernels that take one robot at a time. That is a row with
its end, and then sheets. A sheet has a circle around each of 16 shapes, which are outlines or single walls, and then
each shape as the rows of a segment, with one of its sides in each lane."""
FAR_MM = 1e7
"""Where things are that only fill up a table."""

STRIPE_MARGIN_MM = 256
"""Stripes go on past both ends of the walls, for pixels that see beyond one."""


@inline
def lamps(scene: Block) -> range:
    """The first row of each."""
    return range(int(scene[PARTS, 0]), int(scene[PARTS, 1]), LAMP_ROWS)


@inline
def marks(scene: Block) -> range:
    return range(int(scene[PARTS, 1]), int(scene[PARTS, 2]), MARK_ROWS)


@inline
def segments(scene: Block) -> range:
    return range(int(scene[PARTS, 2]), int(scene[PARTS, 3]), SEGMENT_ROWS)


@inline
def sheets(scene: Block, lane: int) -> range:
    atlas = int(scene[ATLAS, lane])
    return range(atlas + 1, atlas + int(scene[atlas, 0]), SHEET_ROWS)


@inline
def shape(sheet: int, index: int) -> int:
    return sheet + FIRST_SHAPE + index * SEGMENT_ROWS


@inline
def offset_to(scene: Block, segment: int, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """From a point to the nearest point of a segment."""
    dx, dy = x - load(scene, segment + AX), y - load(scene, segment + AY)
    ux, uy = load(scene, segment + UX), load(scene, segment + UY)
    along = minimum(maximum(dx * ux + dy * uy, 0.0), load(scene, segment + LENGTH))
    return along * ux - dx, along * uy - dy


@inline
def faces(scene: Block, segment: int, offset: Floats) -> Mask:
    """Whether it can be seen from a point so far to its left. An outline has only one face."""
    return (offset > 0.0) | (load(scene, segment + WINDING) == 0.0)


@inline
def in_body_frame(body: Block, dx: Floats, dy: Floats, length: Floats) -> tuple[Floats, Floats]:
    cos, sin = load(body, COS) / length, load(body, SIN) / length
    return dx * cos + dy * sin, dy * cos - dx * sin


@inline
def noisiness(scene: Block, body: Block) -> Floats:
    return load(scene, SENSOR_NOISE) * load(body, NOISE)


@inline
def noisy(scene: Block, body: Block, value: Floats, deviation: Floats) -> Floats:
    return value + normal(body, RANDOM) * deviation * noisiness(scene, body)


@inline
def digitised(value: Floats, full_scale: Floats, count: Floats) -> Floats:
    """`count` is one over `full_scale`."""
    return rint(minimum(maximum(value, 0.0), 1.0) * full_scale) * count

"""Two wheels under a round body. A block has these rows, and one column per robot."""

import math

from kheperad.batch import Array, inline, normal, uniform
from kheperad.lanes import (
    Floats,
    Mask,
    any_lane,
    floats,
    floor,
    load,
    maximum,
    minimum,
    rint,
    sqrt,
    store,
    where,
)
from kheperad.sim.arena import AX, AY, LENGTH, UX, UY, WINDING
from kheperad.sim.world import World

X, Y, COS, SIN, GAP, RANDOM = range(6)
SPEED, TARGET, SLIP, TRAVEL = range(6, 14, 2)  # each the left wheel's row, with the right one's after it
TOUCHED, BLOCKED = 14, 15  # set to 1 by `advance`, and cleared by whoever counts them
STRIPES, BLACK, WHITE, NOISE = range(16, 20)  # which set of stripes, how bright they look, and sensor noise
ROWS = 20

PLACING_ATTEMPTS = 2000
TOUCH_MM = 0.01


@inline
def offset_to(world: World, segment: int, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """From a point to the nearest point of a segment."""
    s = world.segments
    dx, dy = s[segment, AX] - x, s[segment, AY] - y
    along = minimum(maximum(-(dx * s[segment, UX] + dy * s[segment, UY]), 0.0), s[segment, LENGTH])
    return dx + along * s[segment, UX], dy + along * s[segment, UY]


@inline
def gap_at(world: World, x: Floats, y: Floats) -> Floats:
    nearest = floats(1e30)
    for segment in range(len(world.segments)):
        dx, dy = offset_to(world, segment, x, y)
        nearest = minimum(nearest, dx * dx + dy * dy)
    return sqrt(nearest) - world.radius_mm


@inline
def on_floor(world: World, x: Floats, y: Floats) -> Mask:
    """Inside the rim and outside every obstacle, by winding number."""
    s, winding = world.segments, floats(0.0)
    for k in range(len(s)):
        side = (y - s[k, AY]) * s[k, UX] - (x - s[k, AX]) * s[k, UY]
        from_below, to_below = y >= s[k, AY], y >= s[k, AY] + s[k, UY] * s[k, LENGTH]
        winding += where(from_below & ~to_below & (side > 0.0), s[k, WINDING], 0.0)
        winding -= where(~from_below & to_below & (side < 0.0), s[k, WINDING], 0.0)
    return winding > 0.5


@inline
def place(world: World, body: Array) -> bool:
    """Give each robot whose GAP is negative a uniformly random free pose. False if there is no room."""
    for _ in range(PLACING_ATTEMPTS):
        unplaced = load(body, GAP) < 0.0
        if not any_lane(unplaced):
            return True
        before = load(body, RANDOM)
        x, y = uniform(body, RANDOM) * world.width_mm, uniform(body, RANDOM) * world.height_mm
        dx, dy = 2.0 * uniform(body, RANDOM) - 1.0, 2.0 * uniform(body, RANDOM) - 1.0
        norm = sqrt(dx * dx + dy * dy)
        gap = where(on_floor(world, x, y) & (norm < 1.0) & (norm > 0.01), gap_at(world, x, y), -1.0)
        for row, value in ((X, x), (Y, y), (COS, dx / norm), (SIN, dy / norm), (GAP, gap)):
            store(body, row, where(unplaced, value, load(body, row)))
        # A robot's luck must not depend on how long its neighbours take to find a place.
        store(body, RANDOM, where(unplaced, load(body, RANDOM), before))
    return False


@inline
def command(world: World, body: Array, wheels: Array) -> None:
    """`wheels` are in mm/s. The robot takes whole units."""
    for wheel in range(2):
        units = minimum(maximum(load(wheels, wheel) / world.speed_unit_mm_s, -world.speed_limit), world.speed_limit)
        store(body, TARGET + wheel, rint(units) * world.speed_unit_mm_s)


@inline
def draw_slip(world: World, body: Array) -> None:
    """Each wheel runs a little fast or slow. This is drawn anew for every cycle."""
    for wheel in range(2):
        store(body, SLIP + wheel, normal(body, RANDOM) * world.speed_noise)


@inline
def measured(world: World, body: Array, wheel: int) -> Floats:
    """In mm/s. An encoder counts whole pulses in a window that falls anywhere among them."""
    units = floor(load(body, SPEED + wheel) / world.speed_unit_mm_s + uniform(body, RANDOM) * 0.999)
    return minimum(maximum(units, -world.speed_limit), world.speed_limit) * world.speed_unit_mm_s


@inline
def spin_up(body: Array, wheel: int, decay: float, lagging_s: float, dt_s: float) -> Floats:
    """First-order lag toward the target. Returns the distance that the wheel would roll."""
    goal = load(body, TARGET + wheel) * (1.0 + load(body, SLIP + wheel))
    error = load(body, SPEED + wheel) - goal
    store(body, SPEED + wheel, goal + where(abs(error) > 1e-3, error * decay, 0.0))
    return goal * dt_s + error * lagging_s


@inline
def turned(cos: Floats, sin: Floats, angle: Floats) -> tuple[Floats, Floats]:
    """For angles up to a quarter of a radian."""
    square = angle * angle
    c, s = 1.0 - square * (0.5 - square * (1 / 24)), angle * (1.0 - square * (1 / 6 - square * (1 / 120)))
    return cos * c - sin * s, sin * c + cos * s


@inline
def held(left: Floats, right: Floats) -> Floats:
    """What a wall leaves of the left wheel's motion, which the right one then mirrors.

    The robot does not slide, so its centre stays put. If the wheels turn opposite ways it still spins,
    at the pace of the slower one: a wall cannot hold back a wheel that turns away from it.
    """
    return where(left * right < 0.0, where(abs(left) < abs(right), left, -right), 0.0)


@inline
def roll(world: World, body: Array, left: Floats, right: Floats) -> Mask:
    """One short arc. Returns which robots met a wall on the way."""
    half_turn = (right - left) * (0.5 / world.wheelbase_mm)
    chord = (left + right) * (0.5 - half_turn * half_turn * (1 / 12))
    x, y, cos, sin, gap = load(body, X), load(body, Y), load(body, COS), load(body, SIN), load(body, GAP)
    mid_cos, mid_sin = turned(cos, sin, half_turn)
    new_gap = gap_at(world, x + chord * mid_cos, y + chord * mid_sin)
    hit = (new_gap < 0.0) & (new_gap < gap)
    free = where(hit, maximum(gap, 0.0) / (gap - new_gap), 1.0)
    x, y = x + free * chord * mid_cos, y + free * chord * mid_sin
    if any_lane(hit):
        new_gap, spin = gap_at(world, x, y), (1.0 - free) * held(left, right)
        left, right = free * left + spin, free * right - spin
        half_turn = (right - left) * (0.5 / world.wheelbase_mm)
        mid_cos, mid_sin = turned(cos, sin, half_turn)
    cos, sin = turned(mid_cos, mid_sin, half_turn)
    rescale = where(half_turn == 0.0, 1.0, 1.5 - 0.5 * (cos * cos + sin * sin))
    store(body, X, x)
    store(body, Y, y)
    store(body, GAP, new_gap)
    store(body, COS, cos * rescale)
    store(body, SIN, sin * rescale)
    store(body, TRAVEL, load(body, TRAVEL) + left)
    store(body, TRAVEL + 1, load(body, TRAVEL + 1) + right)
    store(body, TOUCHED, where(hit | (new_gap < TOUCH_MM), 1.0, load(body, TOUCHED)))
    return hit


@inline
def advance(world: World, body: Array, dt_s: float) -> None:
    decay = math.exp(-dt_s / world.lag_s) if world.lag_s > 0 else 0.0
    lagging_s = world.lag_s * (1 - decay)
    left, right = spin_up(body, 0, decay, lagging_s, dt_s), spin_up(body, 1, decay, lagging_s, dt_s)
    driven = abs(load(body, TARGET) + load(body, TARGET + 1)) > 0.01
    # Arcs are short enough that no robot jumps a wall.
    piece = minimum(0.2 * world.wheelbase_mm / maximum(maximum(abs(left), abs(right)), 1e-6), 1.0)
    to_go = floats(1.0)
    while any_lane(to_go > 0.0):
        part = minimum(piece, to_go)
        hit = roll(world, body, left * part, right * part)
        to_go -= part
        spin = held(load(body, SPEED), load(body, SPEED + 1))
        store(body, SPEED, where(hit, spin, load(body, SPEED)))
        store(body, SPEED + 1, where(hit, -spin, load(body, SPEED + 1)))
        store(body, BLOCKED, where(hit & driven, 1.0, load(body, BLOCKED)))

"""Two wheels under a round body, for a block of robots. `sensors/world.py` names the rows."""

import math

from kheperad.api import Physics, Robot
from kheperad.lanes import (
    Block,
    Floats,
    Mask,
    any_lane,
    floats,
    floor,
    inline,
    load,
    maximum,
    minimum,
    normal,
    rint,
    sqrt,
    store,
    uniform,
    where,
)
from kheperad.sensors import world
from kheperad.sensors.world import BLOCKED, COS, GAP, LOST, RANDOM, SIN, SLIP, SPEED, TARGET, TOUCHED, TRAVEL, X, Y

SPEED_UNIT, SPEED_LIMIT, SPEED_NOISE, TURN_PER_MM, LONGEST_ARC, WHEELS_SLIP, SLIDES, WHEEL_GAIN, _, FIRST_STRETCH = (
    range(world.SHARED_ROWS, world.SHARED_ROWS + 10)
)
DURATION, DECAY, LAGGING, STRETCH_ROWS = range(4)
WHOLE_CYCLE, ACTING, SENSING, SCENE_ROWS = range(FIRST_STRETCH, FIRST_STRETCH + 4 * STRETCH_ROWS, STRETCH_ROWS)
"""A scene's rows about motion. A cycle has two stretches: after the command, and while readings cross the wire."""

PLACING_ATTEMPTS = 2000
TOUCH_MM = 0.01


def stretch(dt_s: float, lag_s: float) -> list[float]:
    decay = math.exp(-dt_s / lag_s) if lag_s > 0 else 0.0
    return [dt_s, decay, lag_s * (1 - decay)]


def motion_rows(robot: Robot, physics: Physics, delay_s: float) -> list[float]:
    rows = [robot.speed_unit_mm_s, robot.units((robot.max_speed_mm_s, 0))[0], physics.speed_noise]
    rows += [0.5 / robot.wheelbase_mm, 0.2 * robot.wheelbase_mm, physics.wheels_slip, physics.slides]
    rows += physics.wheel_gains
    for dt_s in (robot.period_s, robot.period_s - delay_s, delay_s):
        rows += stretch(dt_s, physics.lag_s)
    return rows


@inline
def gap_at(scene: Block, x: Floats, y: Floats) -> Floats:
    nearest = floats(1e30)
    for segment in world.segments(scene):
        dx, dy = world.offset_to(scene, segment, x, y)
        nearest = minimum(nearest, dx * dx + dy * dy)
    return sqrt(nearest) - load(scene, world.RADIUS)


@inline
def on_floor(scene: Block, x: Floats, y: Floats) -> Mask:
    """Inside the rim and outside every obstacle, by winding number."""
    winding = floats(0.0)
    for k in world.segments(scene):
        ax, ay = load(scene, k + world.AX), load(scene, k + world.AY)
        ux, uy, counts = load(scene, k + world.UX), load(scene, k + world.UY), load(scene, k + world.WINDING)
        side = (y - ay) * ux - (x - ax) * uy
        from_below, to_below = y >= ay, y >= ay + uy * load(scene, k + world.LENGTH)
        winding += where(from_below & ~to_below & (side > 0.0), counts, 0.0)
        winding -= where(~from_below & to_below & (side < 0.0), counts, 0.0)
    return winding > 0.5


@inline
def heading(scene: Block, body: Block) -> tuple[Floats, Floats, Mask]:
    """A random one within the scene's span, and whether the draw counts. Any heading is a point within a disc."""
    dx, dy = 2.0 * uniform(body, RANDOM) - 1.0, 2.0 * uniform(body, RANDOM) - 1.0
    norm, turn = sqrt(dx * dx + dy * dy), load(scene, world.START_TURN)
    cos, sin, limited = load(scene, world.START_COS), load(scene, world.START_SIN), turn >= 0.0
    for _ in range(16 if any_lane(limited) else 0):
        cos, sin = turned(cos, sin, dx * turn * (1 / 16))
    return where(limited, cos, dx / norm), where(limited, sin, dy / norm), limited | ((norm < 1.0) & (norm > 0.01))


@inline
def place(scene: Block, body: Block) -> bool:
    """Give each robot whose GAP is negative a uniformly random free pose. False if there is no room."""
    for _ in range(PLACING_ATTEMPTS):
        unplaced = load(body, GAP) < 0.0
        if not any_lane(unplaced):
            return True
        before = load(body, RANDOM)
        x = load(scene, world.START_X) + uniform(body, RANDOM) * load(scene, world.START_WIDTH)
        y = load(scene, world.START_Y) + uniform(body, RANDOM) * load(scene, world.START_HEIGHT)
        cos, sin, counts = heading(scene, body)
        gap = where(on_floor(scene, x, y) & counts, gap_at(scene, x, y), -1.0)
        for row, value in ((X, x), (Y, y), (COS, cos), (SIN, sin), (GAP, gap)):
            store(body, row, where(unplaced, value, load(body, row)))
        # A robot's luck must not depend on how long its neighbours take to find a place.
        store(body, RANDOM, where(unplaced, load(body, RANDOM), before))
    return False


@inline
def command(scene: Block, body: Block, wheels: Block) -> None:
    """`wheels` are in mm/s. The robot takes whole units."""
    unit, limit = load(scene, SPEED_UNIT), load(scene, SPEED_LIMIT)
    for wheel in range(2):
        store(body, TARGET + wheel, rint(minimum(maximum(load(wheels, wheel) / unit, -limit), limit)) * unit)


@inline
def draw_slip(scene: Block, body: Block) -> None:
    """Each wheel runs a little fast or slow. This is drawn anew for every cycle."""
    for wheel in range(2):
        store(body, SLIP + wheel, normal(body, RANDOM) * load(scene, SPEED_NOISE))


@inline
def measure(scene: Block, body: Block) -> None:
    """Speeds over the floor, as an encoder would count them: whole pulses in a window that falls anywhere."""
    unit, limit = load(scene, SPEED_UNIT), load(scene, SPEED_LIMIT)
    for wheel in range(2):
        pulses, lost = load(body, SPEED + wheel) / unit + uniform(body, RANDOM) * 0.999, load(body, LOST + wheel) / unit
        units = floor(pulses - lost)
        store(body, world.MEASURED + wheel, minimum(maximum(units, -limit), limit) * unit)
        store(body, world.UNSEEN + wheel, (floor(pulses) - units) * unit * load(scene, WHEELS_SLIP))


@inline
def spin_up(scene: Block, body: Block, wheel: int, stretch: int) -> Floats:
    """First-order lag toward the target. Returns the distance that the wheel would roll."""
    goal = load(body, TARGET + wheel) * (load(scene, WHEEL_GAIN + wheel) + load(body, SLIP + wheel))
    error = load(body, SPEED + wheel) - goal
    store(body, SPEED + wheel, goal + where(abs(error) > 1e-3, error * load(scene, stretch + DECAY), 0.0))
    return goal * load(scene, stretch + DURATION) + error * load(scene, stretch + LAGGING)


@inline
def turned(cos: Floats, sin: Floats, angle: Floats) -> tuple[Floats, Floats]:
    """For angles up to a quarter of a radian."""
    square = angle * angle
    c, s = 1.0 - square * (0.5 - square * (1 / 24)), angle * (1.0 - square * (1 / 6 - square * (1 / 120)))
    return cos * c - sin * s, sin * c + cos * s


@inline
def held(left: Floats, right: Floats) -> Floats:
    """What a wall leaves of the left wheel's motion, which the right one then mirrors.

    Unless the robot slides, its centre stays put. If the wheels turn opposite ways it still spins,
    at the pace of the slower one: a wall cannot hold back a wheel that turns away from it.
    """
    return where(left * right < 0.0, where(abs(left) < abs(right), left, -right), 0.0)


@inline
def pushed_out(scene: Block, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Each wall in turn moves a body that overlaps it straight away from itself."""
    for segment in world.segments(scene):
        dx, dy = world.offset_to(scene, segment, x, y)
        overlap = maximum(load(scene, world.RADIUS) / sqrt(maximum(dx * dx + dy * dy, 1e-6)) - 1.0, 0.0)
        x, y = x - dx * overlap, y - dy * overlap
    return x, y


@inline
def roll(scene: Block, body: Block, rolled_left: Floats, rolled_right: Floats) -> tuple[Mask, Floats, Floats]:
    """One short arc. Returns which robots met a wall on the way, and how far each wheel got over the floor."""
    left, right = rolled_left, rolled_right
    half_turn = (right - left) * load(scene, TURN_PER_MM)
    chord = (left + right) * (0.5 - half_turn * half_turn * (1 / 12))
    x, y, cos, sin, gap = load(body, X), load(body, Y), load(body, COS), load(body, SIN), load(body, GAP)
    mid_cos, mid_sin = turned(cos, sin, half_turn)
    new_gap = gap_at(scene, x + chord * mid_cos, y + chord * mid_sin)
    hit = (new_gap < 0.0) & (new_gap < gap)
    free = where(hit, maximum(gap, 0.0) / (gap - new_gap), 1.0)
    x, y = x + free * chord * mid_cos, y + free * chord * mid_sin
    if any_lane(hit):
        new_gap, spin = where(hit, gap, new_gap), (1.0 - free) * held(left, right)
        if any_lane(where(hit, abs(x - load(body, X)) + abs(y - load(body, Y)), 0.0) > 0.0):  # most stay where they are
            new_gap = gap_at(scene, x, y)
        left, right = free * left + spin, free * right - spin
        slides = hit & (load(scene, SLIDES) > 0.0)
        if any_lane(slides):
            to_x, to_y = pushed_out(scene, load(body, X) + chord * mid_cos, load(body, Y) + chord * mid_sin)
            to_gap = gap_at(scene, to_x, to_y)
            fits = slides & (to_gap > -TOUCH_MM)  # it does not in a sharp corner
            x, y, new_gap = where(fits, to_x, x), where(fits, to_y, y), where(fits, to_gap, new_gap)
            ahead, turn = (
                (x - load(body, X)) * mid_cos + (y - load(body, Y)) * mid_sin,
                0.5 * (rolled_right - rolled_left),
            )
            left, right = where(slides, ahead - turn, left), where(slides, ahead + turn, right)
        half_turn = (right - left) * load(scene, TURN_PER_MM)
        mid_cos, mid_sin = turned(cos, sin, half_turn)
    cos, sin = turned(mid_cos, mid_sin, half_turn)
    rescale = where(half_turn == 0.0, 1.0, 1.5 - 0.5 * (cos * cos + sin * sin))
    store(body, X, x)
    store(body, Y, y)
    store(body, GAP, new_gap)
    store(body, COS, cos * rescale)
    store(body, SIN, sin * rescale)
    slips = load(scene, WHEELS_SLIP) > 0.0
    store(body, TRAVEL, load(body, TRAVEL) + where(slips, rolled_left, left))
    store(body, TRAVEL + 1, load(body, TRAVEL + 1) + where(slips, rolled_right, right))
    store(body, TOUCHED, where(hit | (new_gap < TOUCH_MM), 1.0, load(body, TOUCHED)))
    return hit, left, right


@inline
def advance(scene: Block, body: Block, stretch: int) -> None:
    left, right = spin_up(scene, body, 0, stretch), spin_up(scene, body, 1, stretch)
    driven = abs(load(body, TARGET) + load(body, TARGET + 1)) > 0.01
    # Arcs are short enough that no robot jumps a wall.
    piece = minimum(load(scene, LONGEST_ARC) / maximum(maximum(abs(left), abs(right)), 1e-6), 1.0)
    duration = load(scene, stretch + DURATION)
    to_go, hits = where(duration > 0.0, 1.0, 0.0), floats(0.0)
    turns_on = load(scene, WHEELS_SLIP) + load(scene, SLIDES) > 0.0
    while any_lane(to_go > 0.0):
        part = minimum(piece, to_go)
        hit, got_left, got_right = roll(scene, body, left * part, right * part)
        to_go -= part
        hits = where(hit, 1.0, hits)
        if any_lane(turns_on):
            moved, time = turns_on & (part * duration > 0.0), part * duration
            store(body, LOST, where(moved, (left * part - got_left) / time, load(body, LOST)))
            store(body, LOST + 1, where(moved, (right * part - got_right) / time, load(body, LOST + 1)))
    spin, is_held = held(load(body, SPEED), load(body, SPEED + 1)), (hits > 0.0) & ~turns_on
    store(body, SPEED, where(is_held, spin, load(body, SPEED)))
    store(body, SPEED + 1, where(is_held, -spin, load(body, SPEED + 1)))
    store(body, BLOCKED, where((hits > 0.0) & driven, 1.0, load(body, BLOCKED)))

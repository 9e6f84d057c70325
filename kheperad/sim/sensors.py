"""What the robots in a block sense. Each function writes normalised readings to rows of `out`."""

from kheperad.batch import Array, inline, normal
from kheperad.lanes import (
    Floats,
    any_lane,
    floats,
    floor,
    gather,
    load,
    maximum,
    minimum,
    rint,
    sqrt,
    store,
    to_bits,
    where,
)
from kheperad.sim.arena import ALONG, AX, AY, LENGTH, STRIPE_MARGIN_MM, UX, UY
from kheperad.sim.body import BLACK, COS, NOISE, RANDOM, SIN, STRIPES, WHITE, X, Y, offset_to
from kheperad.sim.world import World

SIGNAL = 20 / 1023
"""Infrared noise has its full size from this reading up."""
PIXEL_NOISE = 2 / 255
AMBIENT_NOISE = 0.004


@inline
def noisiness(world: World, body: Array) -> Floats:
    return world.sensor_noise * load(body, NOISE)


@inline
def digitised(value: Floats, full_scale: float) -> Floats:
    return rint(minimum(maximum(value, 0.0), 1.0) * full_scale) * (1 / full_scale)


@inline
def in_body_frame(body: Array, dx: Floats, dy: Floats, length: Floats) -> tuple[Floats, Floats]:
    cos, sin = load(body, COS) / length, load(body, SIN) / length
    return dx * cos + dy * sin, dy * cos - dx * sin


@inline
def proximity(world: World, body: Array, out: Array) -> None:
    sensors = world.sensors
    for k in range(len(sensors)):
        store(out, k, floats(0.0))
    for segment in range(len(world.segments)):
        dx, dy = offset_to(world, segment, load(body, X), load(body, Y))
        square = dx * dx + dy * dy
        if not any_lane(square < (world.reach_mm + world.radius_mm) ** 2):
            continue
        distance = sqrt(square)
        ahead, leftward = in_body_frame(body, dx, dy, distance)
        for k in range(len(sensors)):
            facing = ahead * sensors[k, 0] + leftward * sensors[k, 1]
            gap = maximum(distance - world.radius_mm, 0.0) + world.beam_mm * (1.0 - facing)
            near = maximum(1.0 - gap * (1 / world.reach_mm), 0.0)
            if world.per_knee_mm > 0:
                near = near / (1.0 + gap * world.per_knee_mm)
            store(out, k, maximum(load(out, k), facing * near * near))
    for k in range(len(sensors)):
        signal = load(out, k) * sensors[k, 2]
        deviation = world.floor_noise + (world.noise - world.floor_noise) * minimum(signal * (1 / SIGNAL), 1.0)
        noise = normal(body, RANDOM) * deviation * noisiness(world, body)
        store(out, k, digitised(signal + sensors[k, 3] + noise, world.proximity_max))


@inline
def ambient(world: World, body: Array, out: Array) -> None:
    dx, dy = world.lamp_x - load(body, X), world.lamp_y - load(body, Y)
    square = dx * dx + dy * dy + 1.0
    ahead, leftward = in_body_frame(body, dx, dy, sqrt(square))
    light = world.lamp_reach_mm**2 / (world.lamp_reach_mm**2 + square)
    for k in range(len(world.sensors)):
        facing = maximum(ahead * world.sensors[k, 0] + leftward * world.sensors[k, 1], 0.0)
        store(out, k, light * facing + normal(body, RANDOM) * AMBIENT_NOISE * noisiness(world, body))


@inline
def look(world: World, x: Floats, y: Floats, cos: Floats, sin: Floats) -> tuple[Floats, Floats]:
    """Where along the walls a ray lands, and the width of wall that its pixel sees there."""
    s = world.segments
    nearest, along, slant = floats(1e9), floats(STRIPE_MARGIN_MM), floats(1.0)
    for k in range(len(s)):
        dx, dy = s[k, AX] - x, s[k, AY] - y
        inverse = 1.0 / (cos * s[k, UY] - sin * s[k, UX])
        distance, at = (dx * s[k, UY] - dy * s[k, UX]) * inverse, (dx * sin - dy * cos) * inverse
        hit = (distance > 0.0) & (distance < nearest) & (at > -0.01) & (at < s[k, LENGTH] + 0.01)
        nearest, along, slant = (
            where(hit, distance, nearest),
            where(hit, at + s[k, ALONG], along),
            where(hit, inverse, slant),
        )
    return along, nearest * abs(slant) * world.blur


@inline
def pixels(world: World, body: Array, out: Array, first_row: int) -> None:
    cos, sin, rays = load(body, COS), load(body, SIN), world.rays
    start = to_bits(load(body, STRIPES) * world.painted_mm)
    noise = where(load(body, WHITE) > load(body, BLACK), PIXEL_NOISE * noisiness(world, body), 0.0)  # none when blinded
    for k in range(len(rays)):
        ray_cos, ray_sin = cos * rays[k, 0] - sin * rays[k, 1], sin * rays[k, 0] + cos * rays[k, 1]
        along, width = look(world, load(body, X), load(body, Y), ray_cos, ray_sin)
        width = maximum(rint(minimum(width, 2 * STRIPE_MARGIN_MM - 4)), 1.0)
        first = start + to_bits(floor(along + 0.5 - 0.5 * width))
        white = (gather(world.whiteness, first + to_bits(width)) - gather(world.whiteness, first)) / width
        grey = load(body, BLACK) + white * (load(body, WHITE) - load(body, BLACK))
        store(
            out,
            first_row + k,
            digitised(grey + normal(body, RANDOM) * noise, 255.0),
        )

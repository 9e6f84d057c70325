"""What the linear cameras of the robots in a block see.

Each stage is done for all rays before the next begins. Then no ray waits for another, and the CPU works on several.
"""

from kheperad.batch import Array, inline, normal
from kheperad.lanes import floats, floor, gather, load, maximum, minimum, rint, scratch, store, to_bits, where
from kheperad.sim.arena import ALONG, AX, AY, LENGTH, STRIPE_MARGIN_MM, UX, UY
from kheperad.sim.body import BLACK, COS, RANDOM, SIN, STRIPES, WHITE, X, Y
from kheperad.sim.sensors import digitised, noisiness
from kheperad.sim.world import World

PIXEL_NOISE = 2 / 255

RAY_COS, RAY_SIN, DISTANCE, LANDING, SLANT, FIRST_MM, END_MM, WIDTH_MM, WHITE_SHARE, RAY_ROWS = range(10)
"""A ray's rows: its direction; how far off, where along the walls and how obliquely it lands; the stretch of
wall that its pixel sees; and how much of that is white."""
RAYS_AT_ONCE = 16
WORK_ROWS = RAYS_AT_ONCE * RAY_ROWS


@inline
def aim(body: Array, bearings: Array, rays: Array) -> None:
    cos, sin = load(body, COS), load(body, SIN)
    for k in range(len(bearings)):
        ray = k * RAY_ROWS
        store(rays, ray + RAY_COS, cos * bearings[k, 0] - sin * bearings[k, 1])
        store(rays, ray + RAY_SIN, sin * bearings[k, 0] + cos * bearings[k, 1])
        store(rays, ray + DISTANCE, floats(1e9))
        store(rays, ray + LANDING, floats(STRIPE_MARGIN_MM))
        store(rays, ray + SLANT, floats(1.0))


@inline
def cast(world: World, body: Array, rays: Array) -> None:
    """Finds the nearest wall in each ray's way."""
    s = world.segments
    for k in range(len(s)):
        dx, dy, ux, uy = s[k, AX] - load(body, X), s[k, AY] - load(body, Y), s[k, UX], s[k, UY]
        offset, end, along = dx * uy - dy * ux, s[k, LENGTH] + 0.01, s[k, ALONG]
        for ray in range(0, len(rays), RAY_ROWS):
            cos, sin, nearest = load(rays, ray + RAY_COS), load(rays, ray + RAY_SIN), load(rays, ray + DISTANCE)
            slant = 1.0 / (cos * uy - sin * ux)
            distance, at = offset * slant, (dx * sin - dy * cos) * slant
            hit = (distance > 0.0) & (distance < nearest) & (at > -0.01) & (at < end)
            store(rays, ray + DISTANCE, where(hit, distance, nearest))
            store(rays, ray + LANDING, where(hit, at + along, load(rays, ray + LANDING)))
            store(rays, ray + SLANT, where(hit, slant, load(rays, ray + SLANT)))


@inline
def blur(world: World, body: Array, rays: Array) -> None:
    start = to_bits(load(body, STRIPES) * world.painted_mm)
    for ray in range(0, len(rays), RAY_ROWS):
        width = load(rays, ray + DISTANCE) * abs(load(rays, ray + SLANT)) * world.blur
        width = maximum(rint(minimum(width, 2 * STRIPE_MARGIN_MM - 4)), 1.0)
        first = start + to_bits(floor(load(rays, ray + LANDING) + 0.5 - 0.5 * width))
        store(rays, ray + FIRST_MM, first)
        store(rays, ray + END_MM, first + to_bits(width))
        store(rays, ray + WIDTH_MM, width)


@inline
def share_white(world: World, rays: Array) -> None:
    for ray in range(0, len(rays), RAY_ROWS):
        white_mm = gather(world.whiteness, rays, ray + END_MM) - gather(world.whiteness, rays, ray + FIRST_MM)
        store(rays, ray + WHITE_SHARE, white_mm / load(rays, ray + WIDTH_MM))


@inline
def expose(world: World, body: Array, rays: Array, out: Array) -> None:
    black, white = load(body, BLACK), load(body, WHITE)
    noise = where(white > black, PIXEL_NOISE * noisiness(world, body), 0.0)  # none when blinded
    for k in range(len(rays) // RAY_ROWS):
        grey = black + load(rays, k * RAY_ROWS + WHITE_SHARE) * (white - black)
        store(out, k, digitised(grey + normal(body, RANDOM) * noise, 255.0))


@inline
def pixels(world: World, body: Array, out: Array) -> None:
    """Writes a row of `out` for each pixel, from 0 for black to 1 for white."""
    work = scratch(WORK_ROWS)
    for first in range(0, len(world.rays), RAYS_AT_ONCE):
        bearings = world.rays[first : first + RAYS_AT_ONCE]
        rays = work[: len(bearings) * RAY_ROWS]
        aim(body, bearings, rays)
        cast(world, body, rays)
        blur(world, body, rays)
        share_white(world, rays)
        expose(world, body, rays, out[first:])

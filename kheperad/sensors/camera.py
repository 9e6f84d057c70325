"""A linear camera: its `pixels`, 0 for black to 1 for white, and where its `brightest` and `darkest` one is.

Each stage is done for all rays before the next begins. Then no ray waits for another, and the CPU works on several.
"""

import math
from collections.abc import Callable, Sequence

from kheperad.api import KheperaError, Needs, Optics, Physics, Robot, SensorKind, Units
from kheperad.lanes import (
    LANES,
    Block,
    floats,
    floor,
    gather,
    inline,
    load,
    maximum,
    minimum,
    normal,
    pick,
    put,
    rint,
    scratch,
    store,
    to_bits,
    where,
)
from kheperad.sensors import sight, world
from kheperad.sensors.sight import SIGHT_ROWS
from kheperad.sensors.world import ALONG, AX, AY, BLACK, COS, END, SIN, STRIPE_MARGIN_MM, STRIPES, UX, UY, WHITE, X, Y

K213_PIXELS = 64

SIGN, BLUR, DARKEST, CONTRAST, PIXEL_NOISE, FIRST = range(6)
"""Of the constants. `BLUR` is the width that a pixel sees, per unit of distance. Then come the cosine and sine
of each pixel's bearing."""
RAY_COS, RAY_SIN, DISTANCE, LANDING, SLANT, FIRST_MM, END_MM, WIDTH_MM, WHITE_SHARE, RAY_ROWS = range(10)
"""A ray's rows: its direction; how far off, where along the walls and how obliquely it lands; the stretch of
wall that its pixel sees; and how much of that is white."""
RAYS_AT_ONCE = LANES
WORK_ROWS = RAYS_AT_ONCE * RAY_ROWS


@inline
def aim(body: Block, bearings: Block, rays: Block) -> None:
    cos, sin = load(body, COS), load(body, SIN)
    for k in range(len(rays) // RAY_ROWS):
        ray, ahead, leftward = k * RAY_ROWS, load(bearings, 2 * k), load(bearings, 2 * k + 1)
        store(rays, ray + RAY_COS, cos * ahead - sin * leftward)
        store(rays, ray + RAY_SIN, sin * ahead + cos * leftward)
        store(rays, ray + DISTANCE, floats(1e9))
        store(rays, ray + LANDING, floats(STRIPE_MARGIN_MM))
        store(rays, ray + SLANT, floats(1.0))


@inline
def cast(scene: Block, body: Block, rays: Block) -> None:
    """Finds the nearest wall in each ray's way."""
    for segment in world.segments(scene):
        dx, dy = load(scene, segment + AX) - load(body, X), load(scene, segment + AY) - load(body, Y)
        ux, uy = load(scene, segment + UX), load(scene, segment + UY)
        offset, end, along = dx * uy - dy * ux, load(scene, segment + END), load(scene, segment + ALONG)
        end = where(world.faces(scene, segment, offset), end, -1.0)
        for ray in range(0, len(rays), RAY_ROWS):
            cos, sin, nearest = load(rays, ray + RAY_COS), load(rays, ray + RAY_SIN), load(rays, ray + DISTANCE)
            slant = 1.0 / (cos * uy - sin * ux)
            distance, at = offset * slant, (dx * sin - dy * cos) * slant
            hit = (distance > 0.0) & (distance < nearest) & (at > -0.01) & (at < end)
            store(rays, ray + DISTANCE, where(hit, distance, nearest))
            store(rays, ray + LANDING, where(hit, at + along, load(rays, ray + LANDING)))
            store(rays, ray + SLANT, where(hit, slant, load(rays, ray + SLANT)))


@inline
def blur(constants: Block, scene: Block, body: Block, rays: Block) -> None:
    start, spread = to_bits(load(body, STRIPES) * load(scene, world.PAINTED_MM)), load(constants, BLUR)
    for ray in range(0, len(rays), RAY_ROWS):
        width = load(rays, ray + DISTANCE) * abs(load(rays, ray + SLANT)) * spread
        width = maximum(rint(minimum(width, 2 * STRIPE_MARGIN_MM - 4)), 1.0)
        first = start + to_bits(floor(load(rays, ray + LANDING) + 0.5 - 0.5 * width))
        store(rays, ray + FIRST_MM, first)
        store(rays, ray + END_MM, first + to_bits(width))
        store(rays, ray + WIDTH_MM, width)


@inline
def share_white(paint: Block, rays: Block) -> None:
    """`paint` is a running count of white millimetres, over all sets of stripes."""
    for ray in range(0, len(rays), RAY_ROWS):
        white_mm = gather(paint, rays, ray + END_MM) - gather(paint, rays, ray + FIRST_MM)
        store(rays, ray + WHITE_SHARE, white_mm / load(rays, ray + WIDTH_MM))


@inline
def expose(constants: Block, scene: Block, body: Block, rays: Block, out: Block) -> None:
    black = load(constants, DARKEST) + load(constants, CONTRAST) * load(body, BLACK)
    white = load(constants, DARKEST) + load(constants, CONTRAST) * load(body, WHITE)
    noise = where(white > black, load(constants, PIXEL_NOISE) * world.noisiness(scene, body), 0.0)  # none when blinded
    for k in range(len(rays) // RAY_ROWS):
        grey = black + load(rays, k * RAY_ROWS + WHITE_SHARE) * (white - black)
        store(out, k, world.digitised(grey + normal(body, world.RANDOM) * noise, 255.0, 1 / 255))


@inline
def trace(scene: Block, body: Block, bearings: Block, rays: Block) -> None:
    aim(body, bearings, rays)
    cast(scene, body, rays)


@inline
def trace_in_a_crowd(scene: Block, body: Block, bearings: Block, rays: Block) -> None:
    work, count, edge = scratch(SIGHT_ROWS), len(rays) // RAY_ROWS, 0
    for k in range(LANES):
        put(work, sight.AHEAD, k, pick(bearings, 2 * min(k, count - 1), 0))
        put(work, sight.LEFTWARD, k, pick(bearings, 2 * min(k, count - 1) + 1, 0))
        edge = k if pick(work, sight.AHEAD, k) < pick(work, sight.AHEAD, edge) else edge
    for lane in range(LANES):
        sight.look(scene, body, lane, edge, work)
        for k in range(count):
            put(rays, k * RAY_ROWS + DISTANCE, lane, pick(work, sight.DISTANCE, k))
            put(rays, k * RAY_ROWS + LANDING, lane, pick(work, sight.LANDING, k))
            put(rays, k * RAY_ROWS + SLANT, lane, pick(work, sight.SLANT, k))


def _kernels(tracer: Callable[..., None]) -> tuple[Callable[..., None], Callable[..., None]]:
    @inline
    def sense_pixels(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
        work = scratch(WORK_ROWS)
        for first in range(0, len(out), RAYS_AT_ONCE):
            rays = work[: min(len(out) - first, RAYS_AT_ONCE) * RAY_ROWS]
            tracer(scene, body, constants[FIRST + 2 * first :], rays)
            blur(constants, scene, body, rays)
            share_white(paint, rays)
            expose(constants, scene, body, rays, out[first:])

    def sense_extreme(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
        image, most, index = scratch(K213_PIXELS), floats(-2.0), floats(0.0)
        sense_pixels(constants, paint, scene, body, image)
        for pixel in range(K213_PIXELS):
            value = load(image, pixel) * load(constants, SIGN)
            index, most = where(value > most, pixel, index), maximum(value, most)
        store(out, 0, index / (K213_PIXELS - 1))

    return sense_pixels, sense_extreme


sense_pixels, sense_extreme = _kernels(trace)
_pixels_in_a_crowd, _extreme_in_a_crowd = _kernels(trace_in_a_crowd)


def _constants(optics: Optics | None, physics: Physics, pixels: Sequence[int], sign: float = 1.0) -> list[float]:
    assert optics
    bearings = [part(math.radians(optics.bearing_deg(pixel))) for pixel in pixels for part in (math.cos, math.sin)]
    greys = physics.black, physics.white - physics.black, physics.pixel_noise
    return [sign, 2 * math.tan(math.radians(optics.blur_deg / 2)), *greys, *bearings]


class Pixels(SensorKind):
    letters, on_camera = "px", True

    def width(self, robot: Robot, needs: Needs) -> int:
        if robot.camera and not (needs.pixels and all(0 <= pixel < robot.camera.pixels for pixel in needs.pixels)):
            raise KheperaError(f"it must ask for pixels between 0 and {robot.camera.pixels - 1}.")
        return len(needs.pixels) if robot.camera else 0

    def units(self, robot: Robot) -> Units:
        return Units(255)

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        return sense_pixels, _constants(robot.camera, physics, needs.pixels)

    def compiled_for_crowds(self) -> Callable[..., None]:
        return _pixels_in_a_crowd


class Brightest(SensorKind):
    """From 0 on the left to 1 on the right, as a K213 turret reports it."""

    on_camera, sign = True, 1.0

    def width(self, robot: Robot, needs: Needs) -> int:
        return int(robot.camera is not None and robot.camera.pixels == K213_PIXELS)

    def units(self, robot: Robot) -> Units:
        return Units(K213_PIXELS - 1)

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        return sense_extreme, _constants(robot.camera, physics, range(K213_PIXELS), self.sign)

    def compiled_for_crowds(self) -> Callable[..., None]:
        return _extreme_in_a_crowd


class Darkest(Brightest):
    sign = -1.0

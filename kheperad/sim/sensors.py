"""The infrared sensors of the robots in a block. Each function writes normalised readings to rows of `out`."""

from kheperad.batch import Array, inline, normal
from kheperad.lanes import (
    Floats,
    any_lane,
    floats,
    load,
    maximum,
    minimum,
    rint,
    sqrt,
    store,
)
from kheperad.sim.body import COS, NOISE, RANDOM, SIN, X, Y, offset_to
from kheperad.sim.world import World

SIGNAL = 20 / 1023
"""Infrared noise has its full size from this reading up."""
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

"""The ring of infrared sensors, which see their own light come back: 0 is clear, and 1 touching."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from kheperad.api import KheperaError, Needs, Physics, Ring, Robot, SensorKind, Units
from kheperad.lanes import Block, any_lane, floats, load, maximum, minimum, sqrt, store
from kheperad.sensors.world import RADIUS, X, Y, digitised, in_body_frame, noisy, offset_to, segments

SIGNAL = 20 / 1023
"""Noise has its full size from this reading up."""
KHEPERA_REACH_MM, KHEPERA_RADIUS_MM = 50, 27.5
KHEPERA_SATURATES_MM = 15


@dataclass(frozen=True)
class Infrared:
    """The constants of a `Ring`. `beam` is in body radii."""

    gains: tuple[float, ...]
    floors: tuple[float, ...]
    reach_mm: float
    knee_mm: float
    noise: float
    floor_noise: float
    beam: float = 1.45


# Least-squares fits to recordings of two real robots. docs/simulator.md has the credits and the residuals.
INFRARED = {
    "khepera1": Infrared(
        (4.77, 4.33, 3.52, 2.58, 5.16, 8.72, 3.98, 9.42), (0.0,) * 8, 36.4, math.inf, 35 / 1023, 6 / 1023
    ),
    "khepera2": Infrared(
        (0.87,) * 8, (0.018, 0.069, 0.064, 0.1, 0.059, 0.067, 0.093, 0.156), 100.0, 11.0, 14 / 1023, 14 / 1023
    ),
}


def ring_of(robot: Robot, physics: Physics) -> Ring:
    """The robot's own if it was measured, and else its model's."""
    fit, count = INFRARED[physics.infrared], len(robot.bearings_deg)
    if physics.proximity:
        if (given := len(physics.proximity.gains)) != count:
            raise KheperaError(f"physics.proximity describes {given} sensors, and a {robot.model} has {count}.")
        return physics.proximity
    if curve := robot.infrared:
        if physics.infrared != Physics().infrared:
            raise KheperaError(f"physics.infrared chooses a Khepera's sensors, and a {robot.model} has its own.")
        shared = curve.floor, curve.gain, curve.reach_mm, curve.knee_mm, curve.noise, curve.floor_noise
        floors, gains, reaches, knees, noise, floor_noise = [(value,) * count for value in shared]
        return Ring(robot.bearings_deg, floors, gains, reaches, knees, noise, floor_noise, curve.beam_mm)
    # A model without a curve gets a Khepera's mean response, stretched to its reach.
    stretch = robot.proximity_reach_mm / KHEPERA_REACH_MM
    gains, floors = fit.gains, fit.floors
    if robot.model != "khepera":
        gains, floors = (statistics.fmean(gains),) * count, (statistics.fmean(floors),) * count
    alike = fit.reach_mm * stretch, fit.knee_mm * stretch, fit.noise, fit.floor_noise
    reaches, knees, noise, floor_noise = [(value,) * count for value in alike]
    beam_mm = fit.beam * KHEPERA_RADIUS_MM * stretch
    return Ring(robot.bearings_deg, floors, gains, reaches, knees, noise, floor_noise, beam_mm)


RANGE_SQUARED, MOST_PER_KNEE, BEAM, SPREAD, FULL_SCALE, COUNT, FIRST = range(7)
FACING_COS, FACING_SIN, GAIN, FLOOR, PER_REACH, PER_KNEE, FLOOR_NOISE, MORE_NOISE, ROWS = range(9)
"""The constants of the ring, and then of each sensor."""


def sense(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    for k in range(len(out)):
        store(out, k, floats(0.0))
    has_knee = any_lane(load(constants, MOST_PER_KNEE) > 0.0)
    for segment in segments(scene):
        dx, dy = offset_to(scene, segment, load(body, X), load(body, Y))
        square = dx * dx + dy * dy
        if not any_lane(square < load(constants, RANGE_SQUARED)):
            continue
        distance = sqrt(square)
        ahead, leftward = in_body_frame(body, dx, dy, distance)
        clearance = maximum(distance - load(scene, RADIUS), 0.0)
        beam = load(constants, BEAM) + load(constants, SPREAD) * clearance
        for k in range(len(out)):
            own = FIRST + k * ROWS
            facing = ahead * load(constants, own + FACING_COS) + leftward * load(constants, own + FACING_SIN)
            gap = clearance + beam * (1.0 - facing)
            near = maximum(1.0 - gap * load(constants, own + PER_REACH), 0.0)
            if has_knee:
                near = near / (1.0 + gap * load(constants, own + PER_KNEE))
            store(out, k, maximum(load(out, k), facing * near * near))
    for k in range(len(out)):
        own = FIRST + k * ROWS
        signal = load(out, k) * load(constants, own + GAIN)
        lit = minimum(signal * (1 / SIGNAL), 1.0)
        deviation = load(constants, own + FLOOR_NOISE) + load(constants, own + MORE_NOISE) * lit
        value = noisy(scene, body, signal + load(constants, own + FLOOR), deviation)
        store(out, k, digitised(value, load(constants, FULL_SCALE), load(constants, COUNT)))


class Proximity(SensorKind):
    letters = "ir"
    on_a_khepera = Units(1023)

    def width(self, robot: Robot, needs: Needs) -> int:
        return len(robot.bearings_deg)

    def units(self, robot: Robot) -> Units:
        return Units(robot.proximity_max)

    def toward_a_khepera(self, robot: Robot) -> tuple[float, float]:
        """A Khepera reads 0 in the open, and full scale well before it touches. Its controllers count on both."""
        floor = robot.infrared.floor if robot.infrared else 0.0
        return floor, 1 / min(1 - floor, robot.proximity_rise(KHEPERA_SATURATES_MM) or 1.0)

    def reach_mm(self, robot: Robot, physics: Physics) -> float:
        return max(ring_of(robot, physics).reach_mm) + robot.diameter_mm / 2

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        ring = ring_of(robot, physics)
        constants = [
            self.reach_mm(robot, physics) ** 2,
            1 / min(ring.knee_mm),
            ring.beam_mm,
            ring.spread,
        ]
        constants += [robot.proximity_max, 1 / robot.proximity_max]
        for k, bearing in enumerate(map(math.radians, ring.bearings_deg)):
            constants += [math.cos(bearing), math.sin(bearing), ring.gains[k], ring.floors[k], 1 / ring.reach_mm[k]]
            constants += [1 / ring.knee_mm[k], ring.floor_noise[k], ring.noise[k] - ring.floor_noise[k]]
        return sense, constants

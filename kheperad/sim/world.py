"""Everything about a simulation that does not change while it runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from kheperad.api import Optics
from kheperad.api.errors import KheperaError
from kheperad.batch import Array
from kheperad.robots.kteam.model import Model
from kheperad.robots.kteam.models import KHEPERA
from kheperad.robots.readings import khepera_ring
from kheperad.sim.arena import ALONG, LENGTH, STRIPE_MARGIN_MM, Arena, Lamp

MAX_PAINTED_MM = 2**24
"""Sums of white millimetres are exact in float32 up to here."""


@dataclass(frozen=True)
class Infrared:
    """reading = floor + gain * cos(off axis) * ((1 - d / reach) / (1 + d / knee))^2, as a part of full scale.

    `d` is the gap to the nearest point of a wall, plus `beam` * body radius * (1 - cos(off axis)).
    """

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


class Physics(Struct, frozen=True, forbid_unknown_fields=True):
    infrared: Literal["khepera1", "khepera2"] = "khepera1"
    lag_s: Annotated[float, Meta(ge=0, le=10)] = 0.03
    speed_noise: Annotated[float, Meta(ge=0, le=0.25)] = 0.02
    sensor_noise: Annotated[float, Meta(ge=0, le=100)] = 1.0
    """Times the fitted infrared noise and the assumed pixel noise."""
    delay_s: Annotated[float, Meta(ge=0)] | None = None
    """From sensing to the motor command. By default, what the wire takes."""


class Setting(Struct, frozen=True, forbid_unknown_fields=True):
    """The tables that the virtual robot takes."""

    arena: Arena = Arena()
    physics: Physics = Physics()


class World(NamedTuple):
    segments: Array
    sensors: Array
    """Cosine and sine of the bearing, gain, floor."""
    rays: Array
    """Cosine and sine of each pixel's bearing."""
    whiteness: Array
    """Running count of white millimetres, over all sets of stripes."""
    painted_mm: float
    """Length of one set."""
    width_mm: float
    height_mm: float
    radius_mm: float
    wheelbase_mm: float
    speed_unit_mm_s: float
    speed_limit: float
    lag_s: float
    speed_noise: float
    proximity_max: float
    reach_mm: float
    per_knee_mm: float
    beam_mm: float
    noise: float
    floor_noise: float
    sensor_noise: float
    blur: float
    """The width that a pixel sees, per unit of distance."""
    lamp_x: float
    lamp_y: float
    lamp_reach_mm: float


def make_world(
    arena: Arena,
    physics: Physics,
    model: Model,
    optics: Optics | None,
    pixels: Sequence[int],
    paints: Sequence[np.random.Generator],
    as_khepera: bool = False,
) -> World:
    """There is one set of stripes for each of `paints`."""
    segments = arena.segments()
    painted_mm = math.ceil(segments[-1, ALONG] + segments[-1, LENGTH]) + STRIPE_MARGIN_MM
    if painted_mm * len(paints) >= MAX_PAINTED_MM:
        raise KheperaError(f"the arena has too much wall: the limit is {MAX_PAINTED_MM // len(paints) // 1000} m.")
    white = [arena.paint(painted_mm, paint) for paint in paints] if pixels else []
    bearings = np.radians([optics.bearing_deg(pixel) for pixel in pixels] if optics else [])
    infrared = INFRARED[physics.infrared]
    # Nothing is recorded of the other models, so they get a Khepera's mean response, stretched to their reach.
    stretch = model.proximity_reach_mm / KHEPERA.proximity_reach_mm
    angles = np.radians(model.bearings_deg)
    gains, floors = infrared.gains, infrared.floors
    if model is not KHEPERA:
        gains, floors = (float(np.mean(gains)),) * len(angles), (float(np.mean(floors)),) * len(angles)
    sensors = np.column_stack([np.cos(angles), np.sin(angles), gains, floors])
    if as_khepera:
        sensors = sensors[list(khepera_ring(model.bearings_deg))]
    lamp = arena.lamp or Lamp((0, 0), reach_mm=0)
    scalars = {
        "painted_mm": painted_mm,
        "width_mm": arena.width_mm,
        "height_mm": arena.height_mm,
        "radius_mm": model.diameter_mm / 2,
        "wheelbase_mm": model.wheelbase_mm,
        "speed_unit_mm_s": model.speed_unit_mm_s,
        "speed_limit": model.speed_limit,
        "lag_s": physics.lag_s,
        "speed_noise": physics.speed_noise,
        "proximity_max": model.proximity_max,
        "reach_mm": infrared.reach_mm * stretch,
        "per_knee_mm": 1 / (infrared.knee_mm * stretch),
        "beam_mm": infrared.beam * KHEPERA.diameter_mm / 2 * stretch,
        "noise": infrared.noise,
        "floor_noise": infrared.floor_noise,
        "sensor_noise": physics.sensor_noise,
        "blur": 2 * math.tan(math.radians(optics.blur_deg / 2)) if optics else 0,
        "lamp_x": lamp.centre_mm[0],
        "lamp_y": lamp.centre_mm[1],
        "lamp_reach_mm": lamp.reach_mm,
    }
    return World(
        segments,
        np.ascontiguousarray(sensors, np.float32),
        np.ascontiguousarray(np.column_stack([np.cos(bearings), np.sin(bearings)]), np.float32),
        np.cumsum(np.concatenate([[False], *white]), dtype=np.float32),
        **{name: float(value) for name, value in scalars.items()},  # the kernels are compiled for floats
    )

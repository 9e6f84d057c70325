"""The `[variation]` table: what differs from one simulated epoch of training to the next, besides the start."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from kheperad.api import Physics, Ring

Chance = Annotated[float, Meta(ge=0, le=1)]
Span = tuple[Annotated[float, Meta(ge=0, le=100)], Annotated[float, Meta(ge=0, le=100)]]
Factors = tuple[Annotated[float, Meta(ge=0.01, le=100)], Annotated[float, Meta(ge=0.01, le=100)]]
Shifts = tuple[Annotated[float, Meta(ge=-180, le=180)], Annotated[float, Meta(ge=-180, le=180)]]

OF_THE_RING = "gain", "dead", "floor", "fall_off", "bearing_deg"
OF_THE_BODY = "wheel_gain", "lag_s", "wheels_slip", "slides"


class Variation(Struct, frozen=True, forbid_unknown_fields=True):
    """What differs between simulated epochs of training. A pair is a range, from which values are drawn evenly."""

    stripe_sets: Annotated[int, Meta(ge=1, le=4096)] = 1
    """How many different patterns of stripes training draws from."""
    black: Span = (0.0, 0.0)
    """How bright black looks, where 0 is `physics.black` and 1 is `physics.white`."""
    white: Span = (1.0, 1.0)
    """How bright white looks, on the same scale."""
    noise: Span = (1.0, 1.0)
    """A factor on `physics.sensor_noise`."""
    gain: Span = (1.0, 1.0)
    """A factor on each infrared sensor's gain."""
    dead: Chance = 0.0
    """The chance that an infrared sensor sees nothing."""
    floor: Shifts = (0.0, 0.0)
    """An amount added to each infrared sensor's reading in the open."""
    fall_off: Factors = (1.0, 1.0)
    """A factor on each infrared sensor's reach and knee."""
    bearing_deg: Shifts = (0.0, 0.0)
    """An angle added to each infrared sensor's bearing."""
    wheel_gain: Span = (1.0, 1.0)
    """A factor on each wheel's gain."""
    lag_s: Shifts = (0.0, 0.0)
    """A time added to `physics.lag_s`."""
    wheels_slip: Chance | None = None
    """The chance that the wheels slip at a wall. Default: as `[physics]` says."""
    slides: Chance | None = None
    """The chance that the body slides along a wall. Default: as `[physics]` says."""
    shared: bool = False
    """Give all individuals of a generation the same epochs, so that luck counts less in comparing them."""

    def __post_init__(self) -> None:
        if any(isinstance(span, tuple) and span[0] > span[1] for span in astuple(self)):
            raise ValueError("a span is its lowest value, then its highest")

    @property
    def varies_the_robot(self) -> bool:
        return any(getattr(self, name) != getattr(_NONE, name) for name in (*OF_THE_RING, *OF_THE_BODY))

    def robots(self, physics: Physics, ring: Ring | None, count: int, random: np.random.Generator) -> list[Physics]:
        """So many, around this one."""
        lags = np.maximum(physics.lag_s + random.uniform(*self.lag_s, count), 0).tolist()
        wheels = map(tuple, (physics.wheel_gains * random.uniform(*self.wheel_gain, (count, 2))).tolist())
        slips = (
            random.random(count) < (physics.wheels_slip if self.wheels_slip is None else self.wheels_slip)
        ).tolist()
        slides = (random.random(count) < (physics.slides if self.slides is None else self.slides)).tolist()
        rings = self._rings(ring, count, random) if ring else [None] * count
        names = "lag_s", "wheel_gains", "wheels_slip", "slides", "proximity"
        each = zip(lags, wheels, slips, slides, rings, strict=True)
        return [replace(physics, **dict(zip(names, values, strict=True))) for values in each]

    def _rings(self, ring: Ring, count: int, random: np.random.Generator) -> list[Ring]:
        shape = count, len(ring.gains)
        stretch = random.uniform(*self.fall_off, shape)
        columns: dict[str, Any] = {
            "gains": ring.gains * random.uniform(*self.gain, shape) * (random.random(shape) >= self.dead),
            "floors": ring.floors + random.uniform(*self.floor, shape),
            "bearings_deg": ring.bearings_deg + random.uniform(*self.bearing_deg, shape),
            "reach_mm": ring.reach_mm * stretch,
            "knee_mm": ring.knee_mm * stretch,
        }
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        return [replace(ring, **dict(zip(columns, map(tuple, row), strict=True))) for row in rows]


_NONE = Variation()

"""The `[physics]` table: how a simulated robot differs from an ideal one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import astuple

Share = Annotated[float, Meta(ge=0, le=1)]
Gain = Annotated[float, Meta(ge=0, le=1000)]
Length = Annotated[float, Meta(ge=0.01)]
WheelGain = Annotated[float, Meta(ge=0, le=4)]


class Ring(Struct, frozen=True, forbid_unknown_fields=True):
    """One robot's own infrared sensors. Each list has an entry for each sensor. Readings run from 0 to 1.

    reading = floor + gain * cos(off axis) * ((1 - d / reach) / (1 + d / knee))^2, for the nearest point of a wall.
    `d` is the body's gap to that point, plus (beam + spread * gap) * (1 - cos(off axis)).
    """

    bearings_deg: tuple[Annotated[float, Meta(ge=-360, le=360)], ...]
    """Where each sensor points. 0 is ahead, and positive is left."""
    floors: tuple[Annotated[float, Meta(ge=-1, le=1)], ...]
    """What each reads in the open."""
    gains: tuple[Gain, ...]
    """How much more each reads when it touches a wall. A dead sensor has 0."""
    reach_mm: tuple[Annotated[float, Meta(ge=0.01, le=10_000)], ...]
    """The gap beyond which each sees nothing."""
    knee_mm: tuple[Length, ...]
    """The smaller this is, the faster the reading falls as the gap grows."""
    noise: tuple[Share, ...]
    """The standard deviation of each sensor's noise while it sees a wall."""
    floor_noise: tuple[Share, ...]
    """The same while it sees nothing."""
    beam_mm: Annotated[float, Meta(ge=0, le=10_000)]
    """The larger this is, the less a sensor sees of a wall that is off its axis."""
    spread: Annotated[float, Meta(ge=0, le=100)] = 0.0
    """How much `beam_mm` grows for each mm of gap."""
    calibrated: bool | None = None
    """For measured sensors: whether these numbers already include the daemon's calibration."""

    def __post_init__(self) -> None:
        if len({len(values) for values in astuple(self) if isinstance(values, tuple)}) > 1:
            raise ValueError("its lists must be equally long, with one entry for each sensor")


class Physics(Struct, frozen=True, forbid_unknown_fields=True):
    """How a simulated robot differs from an ideal one."""

    infrared: Literal["khepera1", "khepera2"] = "khepera1"
    """The infrared curve of a Khepera: `khepera1` or `khepera2`."""
    proximity: Ring | None = None
    """One robot's own infrared sensors, in place of its model's. `khepera-evolve fit` writes this table."""
    lag_s: Annotated[float, Meta(ge=0, le=10)] = 0.03
    """The time constant with which the wheels follow a command."""
    wheel_gains: tuple[WheelGain, WheelGain] = (1.0, 1.0)
    """The left and the right wheel's speed, as a share of its command."""
    speed_noise: Annotated[float, Meta(ge=0, le=0.25)] = 0.02
    """The standard deviation of a wheel's speed, as a share of that speed."""
    wheels_slip: bool = False
    """Whether the wheels turn on while a wall holds the body. Fitness counts only motion over the floor."""
    slides: bool = False
    """Whether the body slides along a wall that it meets at an angle."""
    black: Share = 0.0
    """What the camera reads for black, from 0 to 1."""
    white: Share = 1.0
    """What the camera reads for white, from 0 to 1."""
    pixel_noise: Share = 2 / 255
    """The standard deviation of a pixel, on the same scale."""
    sensor_noise: Annotated[float, Meta(ge=0, le=100)] = 1.0
    """A factor on the noise of every sensor."""
    delay_s: Annotated[float, Meta(ge=0)] | None = None
    """The time from sensing to the motor command. Default: what the serial line takes."""

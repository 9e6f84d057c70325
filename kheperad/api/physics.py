"""The `[physics]` table: how a simulated robot differs from an ideal one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import astuple

Share = Annotated[float, Meta(ge=0, le=1)]
Gain = Annotated[float, Meta(ge=0, le=1000)]
Length = Annotated[float, Meta(ge=0.01)]
WheelGain = Annotated[float, Meta(ge=0, le=4)]


class Ring(Struct, frozen=True, forbid_unknown_fields=True):
    """Infrared sensors as controllers get them, with one entry for each. Readings are shares of full scale.

    reading = floor + gain * cos(off axis) * ((1 - d / reach) / (1 + d / knee))^2, for the nearest point of a wall.
    `d` is the body's gap to that point, plus (beam + spread * gap) * (1 - cos(off axis)).
    """

    bearings_deg: tuple[Annotated[float, Meta(ge=-360, le=360)], ...]
    floors: tuple[Annotated[float, Meta(ge=-1, le=1)], ...]
    gains: tuple[Gain, ...]
    reach_mm: tuple[Annotated[float, Meta(ge=0.01, le=10_000)], ...]
    knee_mm: tuple[Length, ...]
    noise: tuple[Share, ...]
    floor_noise: tuple[Share, ...]
    """While it sees nothing."""
    beam_mm: Annotated[float, Meta(ge=0, le=10_000)]
    spread: Annotated[float, Meta(ge=0, le=100)] = 0.0
    calibrated: bool | None = None
    """If they were measured: whether the daemon's calibration is already part of them."""

    def __post_init__(self) -> None:
        if len({len(values) for values in astuple(self) if isinstance(values, tuple)}) > 1:
            raise ValueError("its lists must be equally long, with one entry for each sensor")


class Physics(Struct, frozen=True, forbid_unknown_fields=True):
    infrared: Literal["khepera1", "khepera2"] = "khepera1"
    proximity: Ring | None = None
    """One robot's own sensors, in place of its model's."""
    lag_s: Annotated[float, Meta(ge=0, le=10)] = 0.03
    wheel_gains: tuple[WheelGain, WheelGain] = (1.0, 1.0)
    speed_noise: Annotated[float, Meta(ge=0, le=0.25)] = 0.02
    wheels_slip: bool = False
    """Whether they turn on while a wall holds the body. Fitness always counts the motion over the floor."""
    slides: bool = False
    """Whether the body slides along a wall that it meets at an angle."""
    black: Share = 0.0
    white: Share = 1.0
    pixel_noise: Share = 2 / 255
    sensor_noise: Annotated[float, Meta(ge=0, le=100)] = 1.0
    """Times the noise of every sensor."""
    delay_s: Annotated[float, Meta(ge=0)] | None = None
    """From sensing to the motor command. By default, what the wire takes."""

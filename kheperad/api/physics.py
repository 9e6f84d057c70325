"""The `[physics]` table: how a simulated robot differs from an ideal one."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class Physics(Struct, frozen=True, forbid_unknown_fields=True):
    infrared: Literal["khepera1", "khepera2"] = "khepera1"
    lag_s: Annotated[float, Meta(ge=0, le=10)] = 0.03
    speed_noise: Annotated[float, Meta(ge=0, le=0.25)] = 0.02
    sensor_noise: Annotated[float, Meta(ge=0, le=100)] = 1.0
    """Times the fitted infrared noise and the assumed noise of the other sensors."""
    delay_s: Annotated[float, Meta(ge=0)] | None = None
    """From sensing to the motor command. By default, what the wire takes."""

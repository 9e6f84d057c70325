"""What a robot may have besides wheels and senses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct

from kheperad.api.driver.command import Command, Values

ARM_UP, ARM_DOWN = 165, 255


class Turret(Struct, frozen=True, forbid_unknown_fields=True):
    """A camera turret, given as a table in place of a camera's name. One request returns all its pixels, 0 to 255."""

    id: Annotated[int, Meta(ge=0, le=31)]
    """The turret's number on the robot's bus."""
    request: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9,-]{0,30}\Z")]
    """The request for an image, which is sent after `T,id,`."""
    reply: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9,-]{0,30}\Z")]
    """The text that comes between `t,id,` and the pixels in the reply."""
    pixels: Annotated[int, Meta(ge=1, le=512)]
    """How many pixels the reply has."""
    fov_deg: Annotated[float, Meta(gt=0, le=360)]
    """The field of view."""
    blur_deg: Annotated[float, Meta(ge=0, le=90)] = 0.0
    """The angle over which each pixel averages."""


@dataclass(frozen=True)
class Battery:
    read: Command
    weights: tuple[float, ...]
    """Of the reply's numbers."""
    unit: str
    low: float

    def level(self, values: Values) -> float:
        return round(sum(value * weight for value, weight in zip(values, self.weights, strict=True)), 4)


@dataclass(frozen=True)
class GripperCommands:
    move_arm: Callable[[int], Command]
    """To a position from `ARM_UP` to `ARM_DOWN`."""
    move_jaws: Callable[[bool], Command]
    """True closes them."""
    arm: Command
    barrier: Command
    jaws: Command
    resistivity: Command
    beam_broken: int
    """The light barrier between the jaws reads this much or more."""

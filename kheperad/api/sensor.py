"""A kind of sensor: how many numbers it gives, what they mean, and how it is simulated."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct

from kheperad.api.controller import Needs
from kheperad.api.errors import KheperaError
from kheperad.api.physics import Physics
from kheperad.api.robot import Robot

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from kheperad.api.task import Episode


class Units(Struct, frozen=True):
    """A normalised value is `(raw - zero) / counts`, and never below `lowest`."""

    counts: float
    zero: float = 0.0
    lowest: float = -math.inf

    def normalised(self, raw: Sequence[int]) -> tuple[float, ...]:
        return tuple([max(self.lowest, (count - self.zero) / self.counts) for count in raw])

    def raw(self, values: Any) -> Any:
        """Of a number or an array, before rounding."""
        return values * self.counts + self.zero


class SensorKind(ABC):
    """A kind of sensor: how many numbers it gives, their units, and how it is simulated.

    The loop's process loads this too, so import numpy only inside `simulate`.
    """

    letters: ClassVar[str] = ""
    """What its inputs are called, before their number. By default the sensor's name."""
    scale: ClassVar[float] = 1.0
    """About the largest size of its values. Networks divide by it."""
    noise: ClassVar[float] = 0.0
    """The deviation of the noise that is added to what `simulate` gives."""
    on_camera: ClassVar[bool] = False
    """Whether `Needs.camera_every` applies to it."""
    on_wheels: ClassVar[bool] = False
    """Whether it is read last in a tick, with the wheel speeds."""
    on_a_khepera: ClassVar[Units | None] = None
    """For a sensor in the infrared ring, which `Needs.khepera_ring` presents in these units."""
    requests: ClassVar[Mapping[str, str]] = {}
    """For each K-Team model that can have it, the request that reads it, such as `I,3` for an analogue channel."""
    raw_range: ClassVar[tuple[int, int]] = (0, 1023)
    """A reply to that with a number outside this is taken for damaged."""

    def reach_mm(self, robot: Robot, physics: Physics) -> float | None:
        """With `compiled`: how far from the robot's centre a wall can matter, if it looks at nothing but walls."""
        return None

    def compiled_for_crowds(self) -> Callable[..., None] | None:
        """With `compiled`: a kernel with the same constants and results that is quicker among many walls."""
        return None

    def toward_a_khepera(self, robot: Robot) -> tuple[float, float]:
        """For `Needs.khepera_ring`: what is taken off each value, and what the rest is multiplied by."""
        return 0.0, 1.0

    @abstractmethod
    def width(self, robot: Robot, needs: Needs) -> int:
        """How many numbers it gives. 0 if this robot does not have it."""

    @abstractmethod
    def units(self, robot: Robot) -> Units: ...

    def simulate(self, now: Episode) -> ArrayLike:
        """Normalised values for many robots at once, from `now.pose`, in the shape (episodes, 1, width)."""
        raise KheperaError(f"the sensor {type(self).__name__} cannot be simulated.")

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]] | None:
        """A faster `simulate` in lanes, and its constants, as the built-in sensors have."""
        return None

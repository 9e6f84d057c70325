"""The plugin contract: what a controller is given, what it reads and what it returns.

A plugin is a subclass of `Plugin`, named in the entry point group `kheperad.plugins`.
"""

from __future__ import annotations

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from msgspec import Struct

from kheperad.api.errors import KheperaError, unknown
from kheperad.api.settings import convert

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from kheperad.batch import Batch

__all__ = [
    "KHEPERA_BEARINGS_DEG",
    "OPTICS",
    "Controller",
    "Encoding",
    "KheperaError",
    "Needs",
    "Optics",
    "Plugin",
    "Reading",
    "Robot",
    "Sample",
    "Sensor",
    "Source",
    "Wheels",
    "convert",
    "unknown",
]

Sensor = Literal["proximity", "ambient", "speeds", "counters", "pixels", "brightest", "darkest"]
Wheels = tuple[float, float]
"""Left and right speed in mm/s. Positive is forward."""

KHEPERA_BEARINGS_DEG = (69.0, 42.0, 7.0, -16.0, -45.0, -76.0, -170.0, 166.0)
"""Where a Khepera's eight infrared sensors respond most: 0 is ahead, positive is left."""


class Optics(Struct, frozen=True, forbid_unknown_fields=True):
    """A linear camera. Pixel 0 is on the left, and each pixel averages over `blur_deg`."""

    pixels: int
    fov_deg: float
    blur_deg: float

    def bearing_deg(self, pixel: int) -> float:
        return self.fov_deg * (0.5 - (pixel + 0.5) / self.pixels)

    def spread(self, count: int) -> tuple[int, ...]:
        """`count` equally spaced pixels."""
        return tuple(k * self.pixels // count for k in range(count))

    def __str__(self) -> str:
        return f"{self.pixels} pixels over {self.fov_deg:g} degrees, blur {self.blur_deg:g} degrees"


OPTICS = {"k213": Optics(64, 36.0, 36 / 64), "paper": Optics(16, 150.0, 9.0), "epuck": Optics(60, 48.0, 48 / 60)}
"""Of the cameras that are known by name."""


class Robot(Struct, frozen=True):
    """The robot that a controller is built for."""

    model: str
    bearings_deg: tuple[float, ...]
    proximity_max: int
    proximity_reach_mm: float
    speed_unit_mm_s: float
    max_speed_mm_s: float
    diameter_mm: float
    wheelbase_mm: float
    camera: Optics | None = None
    period_s: float = 0.1

    def capped(self, wheels: Wheels) -> Wheels:
        """Slowed to `max_speed_mm_s` at the same ratio, so on the same curve. Speeds within it stay as they are."""
        unit, fastest = self.speed_unit_mm_s, max(map(abs, wheels))
        limit = int(self.max_speed_mm_s / unit + 1e-9) * unit
        if fastest <= max(self.max_speed_mm_s, limit + unit / 2):
            return wheels
        return wheels[0] / fastest * limit, wheels[1] / fastest * limit

    def units(self, wheels: Wheels) -> tuple[int, int]:
        """What its motors are sent for these speeds."""
        unit = self.speed_unit_mm_s
        limit = int(self.max_speed_mm_s / unit + 1e-9)
        return round(max(-limit, min(limit, wheels[0] / unit))), round(max(-limit, min(limit, wheels[1] / unit)))


class Needs(Struct, frozen=True):
    """What a controller reads each step. Only this is asked of the robot."""

    sensors: tuple[Sensor, ...] = ()
    pixels: tuple[int, ...] = ()
    """With the sensor `pixels`: which ones."""
    camera_every: int = 1
    """Ask the camera only every so many steps."""
    khepera_ring: bool = False
    """Present `proximity` and `ambient` as a Khepera's eight sensors, on any model."""
    motors: bool = True
    """False for a controller that only observes: no speeds are sent."""


class Sample(Struct, frozen=True, array_like=True):
    """One sensor's numbers as the robot gave them, normalised, and how old they are."""

    raw: tuple[int, ...] = ()
    values: tuple[float, ...] = ()
    age_s: float = 0.0


class Reading(Struct, frozen=True, omit_defaults=True):
    """One step's input. A sensor that the controller did not ask for is empty.

    Normalised values: `proximity` 0 (clear) to 1 (touching), `ambient` 0 (dark) to 1 (bright),
    `speeds` in mm/s, `counters` in mm, `pixels` 0 (black) to 1 (white) in the order asked for, and
    `brightest` and `darkest` 0 (left) to 1 (right), with the pixel's index as raw value.
    """

    proximity: Sample = Sample()
    ambient: Sample = Sample()
    speeds: Sample = Sample()
    counters: Sample = Sample()
    pixels: Sample = Sample()
    brightest: Sample = Sample()
    darkest: Sample = Sample()


class Source(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a user asked to load: a file's name and bytes, or just the name of a plugin."""

    name: str
    data: bytes | None = None
    preset: str | None = None
    options: dict[str, Any] = {}
    force: bool = False
    """Load it even if it was made for other hardware."""


class Controller(ABC):
    """Turns readings into wheel speeds. It runs in a process of its own."""

    needs: Needs = Needs(("proximity",))

    @abstractmethod
    def step(self, reading: Reading) -> Wheels: ...

    def telemetry(self) -> Mapping[str, Any]:
        """JSON-ready facts about the last step. Viewers draw `spikes`, `activations` and `probes`."""
        return {}

    def snapshot(self) -> bytes | None:
        """All state, random generator included, so that a replay can begin in mid-run."""
        return None

    def restore(self, snapshot: bytes) -> None:
        raise KheperaError(f"{type(self).__name__} takes snapshots but does not implement restore().")

    def batch(self, seeds: NDArray[np.uint32]) -> Batch | None:
        """One fresh copy per seed in compiled form, which the simulator runs far faster."""
        return None


def checked_wheels(answer: Wheels) -> Wheels:
    with contextlib.suppress(TypeError, ValueError):
        left, right = answer
        if math.isfinite(left) and math.isfinite(right):
            return float(left), float(right)
    raise KheperaError(f"step() must return two finite speeds, not {repr(answer)[:80]}.")


class Encoding(ABC):
    """How strings of bits become controllers, for evolution."""

    bits: int
    needs: Needs

    @abstractmethod
    def batch(self, genomes: NDArray[np.uint8], seeds: NDArray[np.uint32]) -> Batch:
        """One controller for each seed. The rows of `genomes` share them equally, in order."""

    @property
    def genes(self) -> int:
        """How many numbers describe a genome to an optimiser of real numbers."""
        return self.bits

    def from_reals(self, reals: NDArray[np.float64]) -> NDArray[np.uint8]:
        """A genome for each row of `genes` numbers from -1 to 1."""
        return (reals > 0).astype("uint8")

    @abstractmethod
    def file(self, bits: NDArray[np.uint8], origin: Mapping[str, Any]) -> bytes:
        """A file that the plugin recognises and builds the same controller from."""

    @abstractmethod
    def genome(self, source: Source) -> NDArray[np.uint8]:
        """The bits in such a file."""


class Plugin(ABC):
    """Builds controllers. Raise `KheperaError` for anything wrong with the user's file."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Named experiments, each as the tables of an experiment file."""

    def recognises(self, data: bytes) -> bool:
        """Whether this is the plugin's kind of file, be it damaged. Else it is loaded by name only."""
        return False

    @abstractmethod
    def build(self, source: Source, robot: Robot, seed: int) -> Controller: ...

    def warnings(self, source: Source) -> list[str]:
        """What a user should hear about a file that loads all the same."""
        return []

    def describe(self, source: Source) -> str:
        """The file in words, for `kheperactl genome show`."""
        raise KheperaError(f"{source.name}: its plugin cannot describe it.")

    def draw(self, source: Source) -> str | None:
        """The controller's wiring as an SVG document."""
        return None

    def experiment(self, source: Source) -> Mapping[str, Any]:
        """The tables of an experiment file that say where this controller belongs, such as its camera."""
        return {}

    def encoding(self, parameters: Mapping[str, Any], robot: Robot) -> Encoding:
        """For the `[controller]` table of an experiment."""
        raise KheperaError(f"{type(self).__name__} has no controllers that can be evolved.")

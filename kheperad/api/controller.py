"""What a controller is given, what it reads and what it returns, and the plugin that builds it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct

from kheperad.api.errors import KheperaError
from kheperad.api.robot import Robot

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from kheperad.api.blocks import Batch
    from kheperad.api.genome import Encoding
    from kheperad.api.task import Episode

Sensor = str
"""The name of a `SensorKind`, or of an input that the task gives."""
Wheels = tuple[float, float]
"""Left and right speed in mm/s. Positive is forward."""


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

    @property
    def order(self) -> list[Sensor]:
        """In which its sensors follow each other as one row of inputs: as listed, but with `pixels` last."""
        return sorted(dict.fromkeys(self.sensors), key=lambda sensor: sensor == "pixels")


class Sample(Struct, frozen=True, array_like=True):
    """One sensor's numbers as the robot gave them, normalised, and how old they are."""

    raw: tuple[int, ...] = ()
    values: tuple[float, ...] = ()
    age_s: float = 0.0


class Reading(Struct, frozen=True, omit_defaults=True):
    """One step's input. A sensor that the controller did not ask for is empty.

    Normalised values: `proximity` 0 (clear) to 1 (touching), `ambient` 0 (dark) to 1 (bright),
    `speeds` in mm/s, `counters` in mm, `pixels` 0 (black) to 1 (white) in the order asked for,
    `brightest` and `darkest` 0 (left) to 1 (right), with the pixel's index as raw value, and `floor`
    0 (black) to 1 (white). Any other sensor or input of a task is an attribute too, if it was asked for.
    """

    proximity: Sample = Sample()
    ambient: Sample = Sample()
    speeds: Sample = Sample()
    counters: Sample = Sample()
    pixels: Sample = Sample()
    brightest: Sample = Sample()
    darkest: Sample = Sample()
    floor: Sample = Sample()
    others: dict[str, Sample] = {}

    @classmethod
    def of(cls, samples: Mapping[Sensor, Sample]) -> Reading:
        own: dict[str, Any] = {name: sample for name, sample in samples.items() if name in cls.__struct_fields__}
        return cls(**own, others={name: sample for name, sample in samples.items() if name not in own})

    def __getattr__(self, name: str) -> Sample:
        if name not in self.others:
            raise AttributeError(f"the reading has no {name!r}. A controller gets only the sensors in its `needs`.")
        return self.others[name]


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
    try:
        left, right = answer
        if math.isfinite(left) and math.isfinite(right):
            return float(left), float(right)
    except (TypeError, ValueError):
        pass
    raise KheperaError(f"step() must return two finite speeds, not {repr(answer)[:80]}.")


class Behaviours(ABC):
    """Named ways to drive, by which a run's report sorts its last generation."""

    rule: str
    """In words, for the report."""

    @abstractmethod
    def name(self, episodes: Episode, measures: Mapping[str, float]) -> str | None:
        """From one controller's trials, and what `khepera-evolve test` says of them. None if it drives badly."""


class Plugin:
    """Builds controllers. Raise `KheperaError` for anything wrong with the user's file.

    One whose controllers are evolved needs only `encoding`. The rest is for a plugin with files of its own.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Named experiments, each as the tables of an experiment file."""
    published: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """For presets from a paper: its mean and best fitness, which `khepera-evolve table1` shows beside ours."""

    def recognises(self, data: bytes) -> bool:
        """Whether this is the plugin's kind of file, be it damaged. Else it is loaded by name only."""
        return False

    def might_own(self, data: bytes) -> bool:
        """For files with no mark of their own, such as bare bits. Asked only if no plugin recognises the file."""
        return False

    def build(self, source: Source, robot: Robot, seed: int) -> Controller:
        raise KheperaError(f"{source.name}: this plugin needs a genome file, such as a run's best.bin.")

    def as_genome(self, source: Source) -> bytes | None:
        """A file of its own as a genome file, if it is another way to write one."""
        return None

    def warnings(self, source: Source) -> list[str]:
        """What a user should hear about a file that loads all the same."""
        return []

    def describe(self, source: Source) -> str:
        """The file in words, for `kheperactl genome show`."""
        raise KheperaError(f"{source.name}: its plugin cannot describe it.")

    def weights(self, source: Source) -> Mapping[str, Any]:
        """The file as named arrays, for `kheperactl genome show --json`."""
        return {}

    def draw(self, source: Source) -> str | None:
        """The controller's wiring as an SVG document."""
        return None

    def experiment(self, source: Source) -> Mapping[str, Any]:
        """The tables of an experiment file that say where this controller belongs, such as its camera."""
        return {}

    def encoding(self, parameters: Mapping[str, Any], robot: Robot) -> Encoding:
        """For the `[controller]` table of an experiment."""
        raise KheperaError(f"{type(self).__name__} has no controllers that can be evolved.")

    def handed_on(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """What stays of its `[controller]` table when a user changes the plugin."""
        return {key: parameters[key] for key in ("inputs", "top_speed_mm_s") if key in parameters}

    def behaviours(self) -> Behaviours | None:
        return None

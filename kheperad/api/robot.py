"""A robot as controllers, sensors and tasks see it."""

import math

from msgspec import Struct

PERIOD_S = 0.1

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
"""The optics of each camera that is known by name."""


class Infrared(Struct, frozen=True, forbid_unknown_fields=True):
    """What each sensor of a model's ring reads in the simulator, in shares of full scale. `Ring` has the formula."""

    gain: float
    reach_mm: float
    knee_mm: float
    beam_mm: float
    floor: float = 0.0
    noise: float = 0.01
    floor_noise: float = 0.003
    """While it sees nothing."""

    def rise(self, gap_mm: float, off_axis_deg: float) -> float:
        """What a wall adds to a reading."""
        facing = math.cos(math.radians(off_axis_deg))
        gap_mm += self.beam_mm * (1 - facing)
        near = max(0.0, 1 - gap_mm / self.reach_mm) / (1 + gap_mm / self.knee_mm)
        return min(1.0, self.gain * facing * near**2)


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
    period_s: float = PERIOD_S
    ambient_dark: int = 500
    """The raw reading of a light sensor in the dark. Light lowers it."""
    counter_step_mm: float = 0.08
    floor_mm: tuple[tuple[float, float], ...] = ()
    """Where its floor sensors are: ahead of its centre, and to the left."""
    floor_max: int = 1023
    task_inputs: tuple[str, ...] = ()
    """Numbers that the task gives controllers as if they were sensors, such as a battery's charge."""
    rangers_deg: tuple[float, ...] = ()
    ranger_reach_mm: float = 200.0
    """From its centre."""
    bumpers_deg: tuple[float, ...] = ()
    """The middle of each."""
    infrared: Infrared | None = None
    """Without it, a Khepera's response is stretched to `proximity_reach_mm`."""

    def proximity_rise(self, gap_mm: float) -> float:
        """The share of full scale that a wall so near ahead adds to its foremost sensor. Without a curve, all."""
        return self.infrared.rise(gap_mm, min(map(abs, self.bearings_deg))) if self.infrared else 1.0

    def capped(self, wheels: tuple[float, float]) -> tuple[float, float]:
        """Slowed to `max_speed_mm_s` at the same ratio, so on the same curve. Speeds within it stay as they are."""
        unit, fastest = self.speed_unit_mm_s, max(map(abs, wheels))
        limit = int(self.max_speed_mm_s / unit + 1e-9) * unit
        if fastest <= max(self.max_speed_mm_s, limit + unit / 2):
            return wheels
        return wheels[0] / fastest * limit, wheels[1] / fastest * limit

    def units(self, wheels: tuple[float, float]) -> tuple[int, int]:
        """What its motors are sent for these speeds."""
        unit = self.speed_unit_mm_s
        limit = int(self.max_speed_mm_s / unit + 1e-9)
        return round(max(-limit, min(limit, wheels[0] / unit))), round(max(-limit, min(limit, wheels[1] / unit)))

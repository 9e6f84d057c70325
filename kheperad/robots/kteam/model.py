"""What there is to know about a kind of robot. The daemon and the virtual robot both read it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from kheperad.api import Optics, Robot, Sensor
from kheperad.api.driver import Battery, Command
from kheperad.api.errors import KheperaError
from kheperad.api.robot import PERIOD_S, Infrared
from kheperad.robots.kteam.command import command

LED_LEVEL = 9
ANY_ROBOTS_BARRIERS = tuple(command(letter, None) for letter in "ENO")
"""Reads that are harmless on every model, with whatever numbers it answers."""


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    bauds: tuple[int, ...]
    """The usual rate first."""
    stop_bits: int
    bearings_deg: tuple[float, ...]
    proximity_max: int
    proximity_reach_mm: float
    ambient_dark: int
    speed_unit_mm_s: float
    speed_limit: int
    counter_step_mm: float
    wheelbase_mm: float
    diameter_mm: float
    floor_mm: tuple[tuple[float, float], ...] = ()
    floor_max: int = 1023
    floor_sensors: int = 0
    """They follow the ring in `n` and `o`."""
    floor_extension: Command | None = None
    stamps_readings: bool = False
    extra_values: int = 0
    """They follow the ring in `n` and `o`, and mean nothing."""
    most_zoom: int = 8
    infrared: Infrared | None = None
    size_prefix: bytes = b""
    before_stop: bytes = b""
    measures_speeds: bool = True
    """If not, `E` only repeats the last command."""
    takes_turrets: bool = False
    battery: Battery | None = None
    colour_leds: bool = False
    counters_letter: str = "H"
    counter_bits: int = 32
    led_letter: str = "L"
    leds: int = 2
    pipelines: bool = True
    """Whether a request may be sent while a reply is due."""

    @cached_property
    def reads(self) -> dict[Sensor, Command]:
        sensors, counter = len(self.bearings_deg), 2**31  # the widest that any build has
        unused, fastest = self.floor_sensors + self.stamps_readings + self.extra_values, int(1.25 * self.speed_limit)
        return {
            "proximity": command("N", sensors, 0, self.proximity_max, unused),
            "ambient": command("O", sensors, 0, self.proximity_max, unused),
            "speeds": command("E", 2, -fastest, fastest),
            "counters": command(self.counters_letter, 2, -counter, counter - 1),
        }

    @cached_property
    def ring_and_floor(self) -> Command:
        return command("N", len(self.bearings_deg) + self.floor_sensors, 0, self.proximity_max, self.stamps_readings)

    @cached_property
    def barriers(self) -> tuple[Command, ...]:
        """Shortest first."""
        return self.reads["speeds"], self.reads["proximity"], self.reads["ambient"]

    def drive(self, left: int, right: int) -> Command:
        return Command(b"D,%b%d,%b%d\n" % (self.size_prefix, left, self.size_prefix, right), b"d")

    @cached_property
    def stop(self) -> Command:
        return Command(self.before_stop + self.drive(0, 0).request, b"d")

    @cached_property
    def first_stop(self) -> Command:
        """The same words stop every model, so this may be sent before the robot is known."""
        return Command(self.before_stop + b"D,0,0\n", b"d")

    @property
    def usual_camera(self) -> str:
        return "k213" if self.takes_turrets else "epuck" if self.name == "epuck" else "none"

    def led(self, index: int, lit: Collection[int]) -> Command:
        """Switches LED `index`, so that it is on only if it is among `lit`."""
        if not 0 <= index < self.leds:
            raise KheperaError(f"a {self.title} has LEDs 0 to {self.leds - 1}, not {index}.")
        if self.colour_leds:
            levels = [LED_LEVEL * (led in lit) for led in range(self.leds) for _ in "rgb"]
            return command(",".join(map(str, [self.led_letter, *levels])))
        return command(f"{self.led_letter},{index},{int(index in lit)}")

    def robot(self, camera: Optics | None = None, period_s: float = PERIOD_S, cap_mm_s: float | None = None) -> Robot:
        fastest = self.speed_limit * self.speed_unit_mm_s
        return Robot(
            self.name,
            self.bearings_deg,
            self.proximity_max,
            self.proximity_reach_mm,
            self.speed_unit_mm_s,
            min(fastest, cap_mm_s or fastest),
            self.diameter_mm,
            self.wheelbase_mm,
            camera,
            period_s,
            self.ambient_dark,
            self.counter_step_mm,
            self.floor_mm,
            self.floor_max,
            infrared=self.infrared,
        )

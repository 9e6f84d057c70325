"""What there is to know about a kind of robot. The daemon and the virtual robot both read it."""

from dataclasses import dataclass
from functools import cached_property

from kheperad.api import Optics, Robot, Sensor
from kheperad.errors import KheperaError
from kheperad.protocol.command import Command, command

UNIVERSAL_STOP = command("D,0,0")
"""Stops every model, so it goes first while the robot is still unknown."""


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
    counters_letter: str = "H"
    counter_bits: int = 32
    led_letter: str = "L"
    leds: int = 2
    pipelines: bool = True
    """Whether a request may be sent while a reply is due."""
    reply_slack_s: float = 0.04
    """Allowed beyond wire time: an FTDI adapter may hold a reply for 16 ms, and the robot for 10."""

    @cached_property
    def reads(self) -> dict[Sensor, Command]:
        sensors, counter = len(self.bearings_deg), 2 ** (self.counter_bits - 1)
        return {
            "proximity": command("N", sensors, 0, self.proximity_max),
            "ambient": command("O", sensors, 0, self.proximity_max),
            "speeds": command("E", 2, -self.speed_limit - 1, self.speed_limit + 1),
            "counters": command(self.counters_letter, 2, -counter, counter - 1),
        }

    @cached_property
    def barriers(self) -> tuple[Command, ...]:
        """Reads that are harmless on every model, shortest first."""
        return self.reads["speeds"], self.reads["proximity"], self.reads["ambient"]

    def drive(self, left: int, right: int) -> Command:
        return Command(b"D,%d,%d\n" % (left, right), b"d")

    @cached_property
    def stop(self) -> Command:
        return self.drive(0, 0)

    def led(self, index: int, on: bool) -> Command:
        if not 0 <= index < self.leds:
            raise KheperaError(f"a {self.title} has LEDs 0 to {self.leds - 1}, not {index}.")
        return command(f"{self.led_letter},{index},{int(on)}")

    def byte_s(self, baud: int) -> float:
        return (9 + self.stop_bits) / baud

    def robot(self, camera: Optics | None = None, period_s: float = 0.1, cap_mm_s: float | None = None) -> Robot:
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
        )

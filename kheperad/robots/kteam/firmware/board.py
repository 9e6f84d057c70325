"""What all firmware has in common: motors, counters, sensors, and a table of commands."""

import math
from collections.abc import Callable, Iterable
from typing import ClassVar

from kheperad.api import KheperaError, Sensor
from kheperad.api.driver import Body, Command, Firmware
from kheperad.robots.kteam.cameras import Camera
from kheperad.robots.kteam.model import Model

Reply = Iterable[object] | None
Handler = Callable[..., Reply]

CONTROL_STEP_S = 0.01


class BadArguments(Exception):
    pass


def within(value: int, low: int, high: int) -> int:
    if not low <= value <= high:
        raise BadArguments
    return value


def call(handler: Handler, arguments: Iterable[str]) -> list[object]:
    """A handler's parameters say how many numbers its command takes."""
    try:
        return list(handler(*map(int, arguments)) or ())
    except (TypeError, ValueError, OverflowError) as error:
        raise BadArguments from error


def reply_line(*fields: object) -> bytes:
    return ",".join(map(str, fields)).encode("ascii", "replace") + b"\r\n"


class Board(Firmware):
    not_found: ClassVar[bytes] = b"z,Command not found\r\n"
    bad_arguments: ClassVar[bytes] = b"z,Protocol error\r\n"
    profile_speed_mm_s: ClassVar[float] = 160.0
    acceleration_unit_mm_s2: ClassVar[float] = 800 / 256

    def __init__(self, model: Model, body: Body, camera: Camera | None) -> None:
        self.model, self.camera = model, camera
        self._fitted: dict[bytes, tuple[Sensor, Command]] = {}
        super().__init__(model.robot(camera.optics if camera else None), body)

    def boot(self) -> bytes:
        self.goals: list[int] | None = None
        self.profile = [self.profile_speed_mm_s / self.model.speed_unit_mm_s, 64.0] * 2
        self.leds = [0] * self.model.leds
        self._commands = self.commands()
        return super().boot()

    def fit(self, sensor: Sensor, command: Command) -> None:
        """Add a sensor that the plain robot does not have."""
        self._fitted[command.request.strip()] = sensor, command

    def read_fitted(self, sensor: Sensor, command: Command) -> list[int]:
        return [max(command.low, min(command.high, count)) for count in self.read(sensor)]

    def commands(self) -> dict[str, Handler]:
        raise NotImplementedError

    def ends_cycle(self, request: bytes) -> bool:
        return request.startswith(b"D,")

    def answer(self, request: bytes) -> bytes:
        if request in self._fitted:
            sensor, command = self._fitted[request]
            try:
                return reply_line(command.prefix.decode(), *self.read_fitted(sensor, command))
            except KheperaError:  # it cannot be simulated
                return self.not_found
        letter, *arguments = request.decode("ascii", "replace").split(",")
        try:
            return self.execute(letter, arguments)
        except BadArguments:
            return self.bad_arguments

    def execute(self, letter: str, arguments: list[str]) -> bytes:
        if letter not in self._commands:
            return self.not_found
        return reply_line(letter.lower(), *call(self._commands[letter], arguments))

    def control(self, longest_s: float) -> float:
        if self.goals is None:
            return longest_s
        dt_s = min(longest_s, CONTROL_STEP_S)
        self.set_points = [self._approach(wheel, goal, dt_s) for wheel, goal in enumerate(self.goals)]
        return dt_s

    def _approach(self, wheel: int, goal: int, dt_s: float) -> float:
        """Position control: speed up at the profile's rate, and slow down in time."""
        unit = self.model.speed_unit_mm_s
        top, acceleration_mm_s2 = self.profile[2 * wheel], self.profile[2 * wheel + 1] * self.acceleration_unit_mm_s2
        error_mm = (goal - self.counters[wheel]) * self.model.counter_step_mm
        if abs(error_mm) < 0.1:
            return 0.0
        braking = min(math.sqrt(2 * acceleration_mm_s2 * abs(error_mm)), 8 * abs(error_mm)) / unit
        speeding = abs(self.set_points[wheel]) + acceleration_mm_s2 * dt_s / unit
        return math.copysign(max(0.51, min(top, braking, speeding)), error_mm)

    def set_speeds(self, left: float, right: float) -> None:
        super().set_speeds(left, right)
        self.goals = None

    def read_speeds(self) -> Reply:
        return [round(speed / self.model.speed_unit_mm_s) for speed in self.body.sense("speeds")]

    def set_counters(self, left: int, right: int) -> None:
        self.counters = [float(left), float(right)]

    def read_counters(self) -> Reply:
        half = 2 ** (self.model.counter_bits - 1)
        return [(round(counter) + half) % (2 * half) - half for counter in self.counters]

    def go_to(self, left: int, right: int) -> None:
        self.goals = [within(goal, 2 - 2**23, 2**23 - 2) for goal in (left, right)]

    def read_proximity(self) -> list[int]:
        return [round(value * self.model.proximity_max) for value in self.body.sense("proximity")]

    def read_ambient(self) -> list[int]:
        top = self.model.proximity_max
        return [max(0, min(top, round((1 - value) * self.model.ambient_dark))) for value in self.body.sense("ambient")]

    def read_image(self) -> list[int]:
        return [round(value * 255) for value in self.body.sense("pixels")]

    def set_led(self, index: int, action: int) -> None:
        was = self.leds[within(index, 0, len(self.leds) - 1)]
        self.leds[index] = 1 - was if within(action, 0, 2) == 2 else action

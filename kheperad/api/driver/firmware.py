"""The robot's end of the protocol, for the virtual robot. It does no I/O, and time is passed in."""

from typing import ClassVar, Protocol

from kheperad.api.controller import Sensor
from kheperad.api.inputs import kind_of
from kheperad.api.robot import Robot

LONGEST_STEP_S = 0.1


class Body(Protocol):
    def advance(self, wheels_mm_s: tuple[float, float], dt_s: float) -> tuple[float, float]:
        """Returns how far each wheel rolled, in mm."""

    def sense(self, sensor: Sensor) -> list[float]:
        """Its normalised values."""


class Firmware:
    """The virtual robot's side of a protocol.

    A subclass needs only `answer`, which calls `read` and `set_speeds`.
    """

    banner: ClassVar[bytes] = b""
    queue_bytes: ClassVar[int] = 4096
    """Requests that wait beyond this are lost."""
    full_battery: ClassVar[float] = 0.0
    battery_drain_per_s: ClassVar[float] = 0.0

    def __init__(self, robot: Robot, body: Body) -> None:
        self.robot, self.body = robot, body
        self.time_s, self.battery = 0.0, self.full_battery
        self.in_lockstep = self._driven = False
        self.boot()

    def boot(self) -> bytes:
        """Power up, and return what the robot then says."""
        self.set_points = [0.0, 0.0]
        self.counters = [0.0, 0.0]
        return self.banner

    def answer(self, request: bytes) -> bytes:
        """The reply with its line end, to a request without one."""
        raise NotImplementedError

    def wait_s(self, request: bytes) -> float:
        """How long it takes before it answers this request, which has just come."""
        return 0.0

    def respond(self, request: bytes) -> bytes:
        return b"?,lockstep\r\n" if request == b"?" and self.in_lockstep else self.answer(request)

    def request_in(self, received: bytes) -> bytes | None:
        """Asked after each byte, of all since the last request. None until they are complete."""
        return received[:-1] if received[-1] in b"\r\n" else None

    def ends_cycle(self, request: bytes) -> bool:
        """In lockstep, each motor command completes a cycle. Asked once it is answered."""
        driven, self._driven = self._driven, False
        return driven

    def read(self, sensor: Sensor) -> list[int]:
        """In the robot's own numbers."""
        if sensor == "counters":
            return [round(counter) for counter in self.counters]
        units = kind_of(sensor, self.robot).units(self.robot)
        return [round(units.raw(value)) for value in self.body.sense(sensor)]

    def set_speeds(self, left: float, right: float) -> None:
        """In the robot's own unit."""
        limit = round(self.robot.max_speed_mm_s / self.robot.speed_unit_mm_s)
        self.set_points, self._driven = [max(-limit, min(limit, speed)) for speed in (left, right)], True

    def advance_to(self, time_s: float) -> None:
        unit = self.robot.speed_unit_mm_s
        while (left_s := time_s - self.time_s) > 1e-9:
            dt_s = self.control(min(left_s, LONGEST_STEP_S))
            self.count(self.body.advance((self.set_points[0] * unit, self.set_points[1] * unit), dt_s), dt_s)
            self.time_s += dt_s
            self.battery = max(0.0, self.battery - self.battery_drain_per_s * dt_s * any(self.set_points))

    def control(self, longest_s: float) -> float:
        """What the robot does by itself, such as a watchdog. Returns how long `set_points` then hold."""
        return longest_s

    def count(self, rolled_mm: tuple[float, float], dt_s: float) -> None:
        if step_mm := self.robot.counter_step_mm:
            self.counters = [count + mm / step_mm for count, mm in zip(self.counters, rolled_mm, strict=True)]

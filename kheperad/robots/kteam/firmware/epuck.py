"""The e-puck's SerCom. Its stepper motors feel nothing: speeds and counters say what was asked for."""

from kheperad.api import Sensor
from kheperad.api.driver import Command
from kheperad.robots.kteam.firmware.board import Board, Handler, Reply, within


class Epuck(Board):
    banner = b'\x0c\x07WELCOME to the SerCom protocol on e-Puck\r\nthe EPFL education robot type "H" for help\r\n'

    def commands(self) -> dict[str, Handler]:
        self._shown_speeds = [0.0, 0.0]
        self._image = (1, 40, 40, 8)
        return {
            "B": lambda on: None,
            "D": self._set_speeds,
            "E": lambda: map(round, self._shown_speeds),
            "I": lambda: (*self._image, self._image_bytes()),
            "J": self._set_image,
            "L": self.set_led,
            "N": self.read_proximity,
            "O": self.read_ambient,
            "P": self.set_counters,
            "Q": self.read_counters,
            "S": self._stop,
            "V": lambda: ["Version 2.0.0 January 2008"],
        }

    def request_end(self, partial: bytes) -> bytes:
        return b"\0" if partial[:1] >= b"\x80" else b"\r\n" if partial else b"\r\n\0"

    def answer(self, request: bytes) -> bytes:
        if request[:1] < b"\x80":
            return b"r\r\n" + self.boot() if request == b"R" else super().answer(request)
        return b"".join(self._binary(code) for code in request)

    def read_fitted(self, sensor: Sensor, command: Command) -> list[int]:
        """Even black sends some light back, and zeros would mean that it has no floor sensors."""
        counts = super().read_fitted(sensor, command)
        return [max(1, count) for count in counts] if sensor == "floor" else counts

    def _binary(self, code: int) -> bytes:
        if code == 256 - ord("N"):
            return b"".join(value.to_bytes(2, "little") for value in self.read_proximity())
        if code != 256 - ord("I"):
            return b""
        mode, width, height, _ = self._image
        row = self.read_image() or [0]
        pixels = bytes(row[column * len(row) // width] for column in range(width) for _ in range(1 + mode))
        return bytes((mode, width, height)) + pixels * height

    def _set_image(self, mode: int, width: int, height: int, zoom: int) -> None:
        self._image = within(mode, 0, 1), within(width, 1, 255), within(height, 1, 255), zoom

    def _image_bytes(self) -> int:
        return (1 + self._image[0]) * self._image[1] * self._image[2]

    def _set_speeds(self, left: int, right: int) -> None:
        self.set_speeds(left, right)
        self._shown_speeds = self.set_points

    def _stop(self) -> Reply:
        self.set_speeds(0, 0)
        self.leds = [0] * len(self.leds)
        return None

    def count(self, rolled_mm: tuple[float, float], dt_s: float) -> None:
        self.counters = [count + steps * dt_s for count, steps in zip(self.counters, self.set_points, strict=True)]

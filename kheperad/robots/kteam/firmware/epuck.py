"""The e-puck's SerCom. Its stepper motors feel nothing: speeds and counters say what was asked for."""

import struct
from collections.abc import Iterator

from kheperad.api import Sensor
from kheperad.api.driver import Command
from kheperad.robots.kteam.cameras import EpuckCamera
from kheperad.robots.kteam.firmware.board import Board, Handler, Reply, within

SETUP_S = 0.12
VIEW_POINTS = 480
"""The sensor's points across the view that is simulated."""
_DRIVE, _IMAGE, _PROXIMITY = (256 - letter for letter in b"DIN")


def _binary_requests(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each code, with its arguments."""
    at = 0
    while at < len(data):
        size = 4 if data[at] == _DRIVE else 0
        yield data[at], data[at + 1 : at + 1 + size]
        at += 1 + size


class Epuck(Board):
    queue_bytes = 64
    camera_is_turned = False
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
            "N": lambda: self.read_proximity() + [0] * self.model.extra_values,
            "O": lambda: self.read_ambient() + [0] * self.model.extra_values,
            "P": self.set_counters,
            "Q": self.read_counters,
            "S": self._stop,
            "V": lambda: ["Version 2.0 January 2018 GCtronic" if self._is_second else "Version 2.0.0 January 2008"],
        }

    def request_in(self, received: bytes) -> bytes | None:
        """A zero is skipped only between requests. After a blank line it starts one, as does a high byte."""
        if received[:1] >= b"\x80":
            return received[:-1] if any(code == 0 for code, _ in _binary_requests(received)) else None
        text = received.lstrip(b"\r\n")
        return b"" if received == b"\0" else text[:-1] if text[-1:] in (b"\r", b"\n") else None

    def wait_s(self, request: bytes) -> float:
        if request[:1] >= b"\x80" and any(code == _IMAGE for code, _ in _binary_requests(request)):
            return EpuckCamera.FRAME_S - self.time_s % EpuckCamera.FRAME_S
        return SETUP_S if request[:1].upper() == b"J" else 0.0

    def answer(self, request: bytes) -> bytes:
        if request[:1] >= b"\x80":
            return b"".join(self._binary(*each) for each in _binary_requests(request))
        if request[:1] not in b"bg":  # which mean something else, on a later version
            request = request[:1].upper() + request[1:]
        if request[:1] == b"J" and self.model.extra_values:
            return b""
        reply = b"r\r\n" + self.boot() if request == b"R" else super().answer(request)
        return reply + b"HW version: %X\r\n" % self._hardware_word if request == b"V" else reply

    @property
    def _is_second(self) -> bool:
        return self.model.most_zoom < 8

    @property
    def _hardware_word(self) -> int:
        return 0xFFFF if self.camera_is_turned or self._is_second else 0xFFFE

    def read_fitted(self, sensor: Sensor, command: Command) -> list[int]:
        """Even black sends some light back, and zeros would mean that it has no floor sensors."""
        counts = super().read_fitted(sensor, command)
        cliffs = [0, 0] * self._is_second
        return [max(1, count) for count in counts] + cliffs if sensor == "floor" else counts

    def _binary(self, code: int, arguments: bytes) -> bytes:
        if code == _DRIVE and len(arguments) == 4:
            self._set_speeds(*struct.unpack("<2h", arguments))
        if code == _PROXIMITY:
            return b"".join(value.to_bytes(2, "little") for value in self.read_proximity())
        return self._picture() if code == _IMAGE else b""

    def _picture(self) -> bytes:
        """The arena looks the same at every height, so a line that runs up and down is all one grey."""
        mode, width, height, zoom = self._image
        view = self.read_image() or [0]
        across = height if self.camera_is_turned else width
        step = min(zoom, self.model.most_zoom) / VIEW_POINTS
        line = [
            view[max(0, min(len(view) - 1, int(len(view) * (0.5 + (k + 0.5 - across / 2) * step))))]
            for k in range(across)
        ]
        greys = [line[y if self.camera_is_turned else x] for y in range(height) for x in range(width)]
        return bytes((mode, width, height)) + bytes(grey for grey in greys for _ in range(1 + mode))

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

"""Turrets on a Khepera's extension bus."""

from typing import TYPE_CHECKING

from kheperad.sim.firmware.board import Handler, Reply, within

if TYPE_CHECKING:
    from kheperad.sim.firmware.khepera import Khepera

SCAN_PERIODS_S = (0.2, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0, 5.0)


class VisionTurret:
    """The K213. Reads between two scans repeat the last image."""

    def __init__(self, robot: "Khepera") -> None:
        self._robot = robot
        self._period_s = SCAN_PERIODS_S[0]
        self._scan = -1
        self._pixels: list[int] = []

    def commands(self) -> dict[str, Handler]:
        return {
            "B": lambda: (1, 0),
            "N": self._image,
            "S": lambda: self._image()[::2],
            "T": lambda: self._image()[::4],
            "Q": lambda first: self._window(first, 8),
            "R": lambda first: self._window(first, 16),
            "M": self._packed,
            "O": lambda: [self._image().index(max(self._image())) + self._robot.pixel_base],
            "P": lambda: [self._image().index(min(self._image())) + self._robot.pixel_base],
            "L": lambda: divmod(4 * (255 - sum(self._image()) // 64), 256),
            "U": self._set_period,
        }

    def _image(self) -> list[int]:
        if (scan := int(self._robot.time_s / self._period_s)) != self._scan:
            self._scan, self._pixels = scan, self._robot.read_image()
        return self._pixels

    def _window(self, first: int, width: int) -> Reply:
        start = within(first - self._robot.pixel_base, 0, 64 - width)
        return self._image()[start : start + width]

    def _packed(self) -> Reply:
        image = self._image()
        return [(left & 0xF0) | (right >> 4) for left, right in zip(image[::2], image[1::2], strict=True)]

    def _set_period(self, code: int) -> None:
        self._period_s, self._scan = SCAN_PERIODS_S[within(code, 0, 7)], -1

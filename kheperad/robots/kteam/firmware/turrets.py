"""Turrets on a Khepera's extension bus."""

from typing import TYPE_CHECKING

from kheperad.api.driver import ARM_DOWN, ARM_UP
from kheperad.robots.kteam.firmware.board import Handler, Reply, within

if TYPE_CHECKING:
    from kheperad.robots.kteam.firmware.khepera import Khepera

ARM_STEPS_PER_S = 100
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


class GripperTurret:
    """The arena has nothing to pick up. A wall right ahead breaks the light barrier of a lowered arm."""

    def __init__(self, robot: "Khepera") -> None:
        self._robot = robot
        self._closed = 0
        self._move = (float(ARM_UP), float(ARM_UP), 0.0)  # from, to, since

    def commands(self) -> dict[str, Handler]:
        return {
            "B": lambda: (1, 0),
            "D": self._set_jaws,
            "E": self._set_arm,
            "F": lambda: [0],
            "G": lambda: [255 * (self._arm() > ARM_DOWN - 20 and min(self._robot.body.sense("proximity")[2:4]) > 0.95)],
            "H": lambda which: [self._arm() if within(which, 0, 1) else 255 * self._closed],
            "J": lambda: [0],
        }

    def _arm(self) -> int:
        start, goal, since = self._move
        reach = ARM_STEPS_PER_S * (self._robot.time_s - since)
        return round(start + max(-reach, min(reach, goal - start)))

    def _set_arm(self, position: int) -> None:
        self._move = self._arm(), within(position, 0, 255), self._robot.time_s

    def _set_jaws(self, closed: int) -> None:
        self._closed = within(closed, 0, 1)

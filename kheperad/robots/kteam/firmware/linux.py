"""K-Team's serial servers on the Khepera III and IV, with the commands that make them dangerous to mistake."""

import re

from kheperad.robots.kteam.firmware.board import Board, Handler, Reply

EMPTY_V = 6.4


class _Server(Board):
    not_found = bad_arguments = b"$\r\n"
    full_battery = 8.2
    battery_drain_per_s = 1e-4

    def commands(self) -> dict[str, Handler]:
        return {
            "A": self._drive_by_itself,
            "D": self.set_speeds,
            "E": self.read_speeds,
            "F": self.go_to,
            "H": lambda *gains: None,
            "J": lambda *profile: None,
            "L": self.set_speeds,
            "M": lambda: self.set_speeds(0, 0),
            "N": lambda: self._stamped(*self.read_proximity(), *self.read("floor")),
            "O": lambda: self._stamped(*self.read_ambient(), *[self.model.ambient_dark] * self.model.floor_sensors),
            "R": self.read_counters,
        }

    def _drive_by_itself(self, mode: int) -> None:
        speed = 0 if mode == 2 else self.model.speed_limit / 4
        self.set_speeds(speed, speed)

    def _battery(self, which: int, *voltage: int) -> Reply:
        share = (self.battery - EMPTY_V) / (self.full_battery - EMPTY_V)
        return [round(100 * max(0, min(1, share)))] if which == 5 else voltage

    def _stamped(self, *counts: int) -> Reply:
        return [*counts, *[round(self.time_s * 1000)] * self.model.stamps_readings]


class Khepera3(_Server):
    def commands(self) -> dict[str, Handler]:
        return super().commands() | {
            "B": lambda: (3, 1) if self.model.speed_unit_mm_s < 1 / 200 else (2, 9),
            "I": self.set_counters,
            "K": self.set_led,
            "P": self.go_to,
            "V": lambda which: self._battery(which, *divmod(round(self.battery * 10_000), 10_000)),
            "Z": lambda: None,
        }

    def execute(self, letter: str, arguments: list[str]) -> bytes:
        if letter in ("D", "F", "I", "L", "P"):  # it takes each number's first character for a size prefix
            arguments = [found[0] if (found := re.match(r"-?\d+", text[1:])) else "0" for text in arguments]
        return super().execute(letter, arguments)


class Khepera4(_Server):
    def commands(self) -> dict[str, Handler]:
        return super().commands() | {
            "B": lambda: ("B", 1),
            "I": lambda: self.set_counters(0, 0),
            "K": self._set_colours,
            "P": lambda *margin: None,
            "V": lambda which: self._battery(which, round(self.battery * 1000)),
            "Z": lambda: self.set_speeds(0, 0),
        }

    def _set_colours(self, *levels: int) -> None:
        self.leds = [int(any(levels[first : first + 3])) for first in (0, 3, 6)]

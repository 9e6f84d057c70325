"""The classic Koala, which shares most of a Khepera's commands."""

from kheperad.robots.kteam.firmware.board import Handler, within
from kheperad.robots.kteam.firmware.khepera import Khepera


class Koala(Khepera):
    banner = b"Serial Communication Protocol\r\n"  # no source gives a Koala's, so this is a Khepera's last line
    profile_speed_mm_s, acceleration_unit_mm_s2 = 20 * 4.5, 450 / 256
    full_battery = 3200.0
    battery_drain_per_s = 0.2

    def commands(self) -> dict[str, Handler]:
        shared = {letter: handler for letter, handler in super().commands().items() if letter not in "RW"}
        return shared | {
            "S": lambda: [round(self.battery)],
            "Q": lambda output, value: None,
            "Y": lambda channel: [within(channel, 0, 11) * 0],
        }

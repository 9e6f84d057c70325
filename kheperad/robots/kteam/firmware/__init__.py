"""What each robot answers, as its own firmware would. No I/O, and time is passed in."""

from kheperad.robots.kteam.firmware.board import Board
from kheperad.robots.kteam.firmware.epuck import Epuck
from kheperad.robots.kteam.firmware.khepera import Khepera
from kheperad.robots.kteam.firmware.koala import Koala
from kheperad.robots.kteam.firmware.linux import Khepera3, Khepera4

FIRMWARE: dict[str, type[Board]] = {
    "khepera": Khepera,
    "koala": Koala,
    "khepera3": Khepera3,
    "khepera4": Khepera4,
    "epuck": Epuck,
}

__all__ = ["FIRMWARE", "Board", "Epuck", "Khepera"]

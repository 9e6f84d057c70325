"""What each robot answers, as its own firmware would. No I/O, and time is passed in."""

from kheperad.sim.firmware.board import Board, Body
from kheperad.sim.firmware.khepera import Khepera

FIRMWARE: dict[str, type[Board]] = {"khepera": Khepera}

__all__ = ["FIRMWARE", "Board", "Body", "Khepera"]

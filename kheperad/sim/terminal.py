"""A pseudo-terminal that looks like the serial port of a robot."""

import asyncio
import contextlib
import os
import termios
import tty
from collections.abc import Callable
from pathlib import Path

from kheperad.errors import KheperaError

BAUDS = {getattr(termios, name): int(name[1:]) for name in dir(termios) if name[0] == "B" and name[1:].isdigit()}


class Terminal:
    def __init__(self, link: Path | None, baud: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._link, self._baud = link, baud
        self._ends: tuple[int, int] | None = None
        self.device = ""
        self.on_data: Callable[[bytes, float], None] = lambda data, now: None

    def plug_in(self) -> None:
        """Both ends stay open here, so that the robot outlives each program that uses it."""
        if self._link and self._link.exists():
            raise KheperaError(f"{self._link}: already exists. Remove it, or choose another --link.")
        master, slave = self._ends = os.openpty()
        tty.setraw(slave)
        attributes = termios.tcgetattr(slave)
        attributes[4] = attributes[5] = getattr(termios, f"B{self._baud}")
        termios.tcsetattr(slave, termios.TCSANOW, attributes)
        os.set_blocking(master, False)
        self.device = os.ttyname(slave)
        self._loop.add_reader(master, self._readable, master)
        if self._link:
            self._link.unlink(missing_ok=True)  # left dangling by a robot that was killed
            self._link.symlink_to(self.device)

    def unplug(self) -> None:
        if self._ends:
            if self._link:
                self._link.unlink(missing_ok=True)
            self._loop.remove_reader(self._ends[0])
            for end in self._ends:
                os.close(end)
            self._ends = None

    @property
    def plugged_in(self) -> bool:
        return self._ends is not None

    @property
    def host_baud(self) -> int:
        return BAUDS.get(termios.tcgetattr(self._ends[1])[5], 0) if self._ends else 0

    def _readable(self, master: int) -> None:
        now = self._loop.time()
        with contextlib.suppress(BlockingIOError):
            self.on_data(os.read(master, 4096), now)

    def write(self, data: bytes) -> None:
        if self._ends:
            with contextlib.suppress(BlockingIOError):  # nobody reads, so the bytes are lost
                os.write(self._ends[0], data)

"""A pseudo-terminal that looks like the serial port of a robot."""

import asyncio
import contextlib
import fcntl
import os
import termios
import tty
from collections.abc import Callable
from pathlib import Path

from kheperad.api.errors import KheperaError
from kheperad.link.route import unlock
from kheperad.virtual.truth import TruthServer

BAUDS = {getattr(termios, name): int(name[1:]) for name in dir(termios) if name[0] == "B" and name[1:].isdigit()}
TIOCGEXCL = 0x80045440
UNLOCK_S = 0.5


class Terminal:
    def __init__(self, link: Path | None, baud: int, truth: TruthServer) -> None:
        self._loop = asyncio.get_running_loop()
        self._link, self._baud, self._truth = link, baud, truth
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
        self._truth.open(self.device)
        self._loop.add_reader(master, self._readable, master)
        self._forget_lock(self._ends)
        if self._link:
            self._link.unlink(missing_ok=True)  # left dangling by a robot that was killed
            self._link.symlink_to(self.device)

    def _forget_lock(self, ends: tuple[int, int]) -> None:
        """A real port is unlocked when its last user dies. This one is never closed, so it would stay locked."""
        if self._ends is ends:
            with contextlib.suppress(OSError):
                if any(fcntl.ioctl(ends[1], TIOCGEXCL, bytes(4))):
                    unlock(ends[1])
            self._loop.call_later(UNLOCK_S, self._forget_lock, ends)

    def unplug(self) -> None:
        if self._ends:
            if self._link:
                self._link.unlink(missing_ok=True)
            self._truth.close()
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

"""The loop's side of the guardian: hands it the port, and renews the lease while motors may turn."""

import asyncio
import contextlib
import math
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Protocol

from kheperad.daemon import guardian
from kheperad.processes import take_realtime

RENEW_S = 0.05
EARLY_S = 0.01
"""Renewals keep to a grid that is this much ahead of the first tick, so that they never drift into a deadline."""


class Guard(Protocol):
    def send(self, message: bytes, port: int | None = None) -> None: ...

    def close(self) -> None: ...


SpawnGuard = Callable[[Callable[[bytes], None]], Guard]
"""Starts a guardian, given whom to tell what it says. Empty bytes mean that it died."""


class GuardProcess:
    def __init__(self, priority: int, heard: Callable[[bytes], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._heard = heard
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", guardian.__file__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        if priority:
            take_realtime(priority + 1, self._process.pid)
        self._socket.setblocking(False)
        self._loop.add_reader(self._socket, self._readable)

    def _readable(self) -> None:
        try:
            message = self._socket.recv(16)
        except ConnectionError:
            message = b""
        self._heard(message)

    def send(self, message: bytes, port: int | None = None) -> None:
        try:
            socket.send_fds(self._socket, [message], [] if port is None else [port])
        except BlockingIOError:
            self._process.kill()  # it has stopped reading, so it guards nothing: have it replaced
        except OSError:
            pass  # it died, and the reader is about to find out

    def close(self) -> None:
        self._loop.remove_reader(self._socket)
        self._socket.close()
        self._loop.run_in_executor(None, self._reap)

    def _reap(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2 * guardian.GIVE_UP_S)


class Lease:
    def __init__(self, spawn: SpawnGuard, on_lapse: Callable[[], None], on_death: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._spawn, self._on_lapse, self._on_death = spawn, on_lapse, on_death
        self._guard = spawn(self._heard)
        self._port: tuple[bytes, int | None] = (guardian.PORT, None)
        self._timer: asyncio.TimerHandle | None = None
        self._renewed = self._good_until = 0.0

    def guard(self, port: int | None, stop: bytes = b"") -> None:
        self._port = guardian.PORT + stop, port
        self._guard.send(*self._port)

    def hold(self, seconds: float) -> None:
        """Keep renewing for so long. Each tick that may turn a motor calls this first."""
        self._good_until = self._loop.time() + seconds
        if self._timer is None:
            self._renew(self._loop.time() - EARLY_S)

    def release(self) -> None:
        """The robot has confirmed a stop."""
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
            self._guard.send(guardian.DISARM)

    @property
    def lapsed(self) -> bool:
        """Whether the guardian may have stopped the robot. If so, it has to stay stopped."""
        return self._timer is not None and self._loop.time() - self._renewed > guardian.LEASE_S - 0.005

    def _renew(self, due: float) -> None:
        if self.lapsed:
            self._on_lapse()
        elif self._loop.time() < self._good_until:
            self._renewed = self._loop.time()
            self._guard.send(guardian.RENEW)
        due += RENEW_S * max(1, math.ceil((self._loop.time() - due) / RENEW_S))
        self._timer = self._loop.call_at(due, self._renew, due)

    def _heard(self, message: bytes) -> None:
        if message == guardian.FIRED:
            self._on_lapse()
            return
        self._guard.close()
        self._guard = self._spawn(self._heard)
        self._guard.send(*self._port)
        if self._timer is not None:
            self._guard.send(guardian.RENEW)
        self._on_death()

    def close(self) -> None:
        """A guardian that still has the port makes sure of the stop before it exits."""
        if self._timer is not None:
            self._timer.cancel()
        self._guard.close()

"""The loop's side of the guardian: hands it the port, renews the lease while motors may turn, and checks its pulse."""

import asyncio
import contextlib
import math
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import kheperad
from kheperad.daemon.faults import Fault
from kheperad.daemon.safety import guardian
from kheperad.host.processes import take_realtime

RENEW_S = 0.05
EARLY_S = 0.01
"""Renewals keep to a grid that is this much ahead of the first tick, so that they never drift into a deadline."""
RESTING_PING_S = 0.2
MOST_UNANSWERED = 4
"""Messages are counted, not seconds, so that a loop that has stalled does not blame its guardian."""
MOST_UNANSWERED_AT_START = 40
EXIT_S = 0.5

_START = "import os, sys; sys.path.append(os.environ['GUARD_PATH']); exec(os.environ['GUARD_MAIN'])"


class Guard(Protocol):
    def send(self, message: bytes, port: int | None = None) -> None: ...

    def kill(self) -> None: ...

    def close(self, lingers: bool) -> None:
        """Leave it to finish by itself."""


SpawnGuard = Callable[[Callable[[bytes], None]], Guard]
"""Starts a guardian, given whom to tell what it says. Empty bytes mean that it died."""


class GuardProcess:
    def __init__(self, priority: int, heard: Callable[[bytes], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._heard = heard
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # People kill by name, so every path and module name stays off the command line.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {
            "PYTHONHOME": f"{sys.base_prefix}:{sys.base_exec_prefix}",
            "GUARD_PATH": str(Path(kheperad.__file__).parent.parent),
            "GUARD_MAIN": f"from {guardian.__name__} import main; main()",
        }
        with theirs:
            self._process = subprocess.Popen(
                ["khepera-guard", "-P", "-S", "-c", _START],
                executable=sys.executable,
                env=environment,
                cwd="/",
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # whoever reads our output must not have to wait for the guardian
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
        except OSError:  # if it has died or stopped reading, the lease is about to find out
            if port is not None:
                self.send(message)  # or else the port has just closed

    def kill(self) -> None:
        self._process.kill()
        self.close(lingers=False)

    def close(self, lingers: bool) -> None:
        self._loop.remove_reader(self._socket)
        self._socket.close()
        self._process.send_signal(signal.SIGCONT)
        if not lingers:
            self._loop.run_in_executor(None, self._reap)

    def _reap(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_S)


class Lease:
    def __init__(self, spawn: SpawnGuard, on_lapse: Callable[[], None], on_death: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._spawn, self._on_lapse, self._on_death = spawn, on_lapse, on_death
        self._guard = spawn(self._heard)
        self._patience = MOST_UNANSWERED_AT_START
        self._duty: tuple[bytes, int | None] | None = None
        self._timer = self._loop.call_later(RESTING_PING_S, self._rest)
        self._renewed = self._good_until = 0.0
        self.armed = False
        """The robot may be moving: it has confirmed no stop since its motors were last allowed to turn."""
        self.ban: Fault | None = None
        """Why the motors may not turn."""

    def guard(self, duty: guardian.Duty, port: int | None) -> None:
        self._duty = guardian.DUTY + duty.encode(), port
        self._guard.send(*self._duty)

    def hold(self, seconds: float) -> None:
        """Keep renewing for so long. Each tick that may turn a motor calls this first."""
        if self.ban:
            raise self.ban
        self._good_until = self._loop.time() + seconds
        self.arm()

    def arm(self) -> None:
        if not self.armed:
            self.armed = True
            self._timer.cancel()
            self._renewed = self._loop.time()
            self._ask(guardian.RENEW)
            due = self._renewed - EARLY_S + RENEW_S
            self._timer = self._loop.call_at(due, self._renew, due)

    def release(self) -> None:
        """The robot has confirmed a stop."""
        if self.armed:
            self.armed = False
            self._timer.cancel()
            self._timer = self._loop.call_later(RESTING_PING_S, self._rest)
            self._guard.send(guardian.DISARM)

    @property
    def lapsed(self) -> bool:
        """Whether the guardian may have stopped the robot. If so, it has to stay stopped."""
        return self.armed and self._loop.time() - self._renewed > guardian.LEASE_S - 0.005

    def _renew(self, due: float) -> None:
        if self.lapsed:
            self._on_lapse()
        if not self.lapsed and self._loop.time() < self._good_until:
            self._renewed = self._loop.time()
            self._ask(guardian.RENEW)
        else:
            self._ask(guardian.PING)
        due += RENEW_S * max(1, math.ceil((self._loop.time() - due) / RENEW_S))
        self._timer = self._loop.call_at(due, self._renew, due)

    def _rest(self) -> None:
        self._ask(guardian.PING)
        self._timer = self._loop.call_later(RESTING_PING_S, self._rest)

    def _ask(self, message: bytes) -> None:
        if self._patience <= 0:
            self._replace()
        self._patience -= 1
        self._guard.send(message)

    def _heard(self, message: bytes) -> None:
        if message == guardian.ALIVE:
            self._patience = MOST_UNANSWERED
        elif message == guardian.FIRED:
            self._on_lapse()
        else:
            self._replace()

    def _replace(self) -> None:
        self._guard.kill()
        self._guard, self._patience = self._spawn(self._heard), MOST_UNANSWERED_AT_START
        if self._duty:
            self._guard.send(*self._duty)
        if self.armed:
            self._guard.send(guardian.RENEW)
        self._on_death()

    def close(self) -> None:
        """If the robot may be moving, the guardian stays behind until it has stopped."""
        self._timer.cancel()
        self._guard.close(lingers=self.armed)

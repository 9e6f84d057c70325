"""The guardian: a process that stops the robot when the loop falls silent or dies, and insists until it confirms.

It imports the standard library alone, so that it starts in milliseconds, and it knows no robot: its stop
comes as data. Its standard input is a packet socket to the loop.
"""

import contextlib
import json
import math
import os
import re
import select
import signal
import socket
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from kheperad.link.route import RELIEVED, Route, guardian_address, is_trusted, lock, unlock

DUTY = b"P"  # followed by a Duty, with the port's descriptor; with none, let go of the port
RENEW = b"R"  # the motors may turn
DISARM = b"D"  # the robot has confirmed a stop
PING = b"?"
ALIVE = b"A"  # to the loop, for each RENEW and PING
FIRED = b"F"  # to the loop

LEASE_S = 0.15
REPEAT_S = 0.1
LOOP_SILENT_S = 0.5
"""Until the loop has been silent so long, reopening a lost port is left to it."""
RECONNECT_S = 3.0
"""A TCP peer can vanish without a word, so a silent connection is made anew."""
COURTESY_S = 2.0
"""How long a robot that was at rest is sent stops all the same."""
GIVE_UP_S = 3600.0
CONFIRMATIONS = 2
"""The first may answer the dead loop's last command."""
RELIEF_S = 10.0
"""How long a successor may have the port without taking over the duty."""


class Duty(NamedTuple):
    route: Route
    stop: bytes
    confirmation: bytes
    """A regular expression, searched for in what the robot has sent since the stop."""

    def encode(self) -> bytes:
        return json.dumps([self.route.encode(), self.stop.hex(), self.confirmation.hex()]).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Duty":
        route, *stop = json.loads(data)
        return cls(Route.decode(route), *map(bytes.fromhex, stop))


class GuardedPort(Protocol):
    def adopt(self, descriptor: int | None) -> None:
        """Close the port, and use this one."""

    def write(self, route: Route, data: bytes) -> bool:
        """False if there is no port, or it is dead."""

    def reopen(self, route: Route, locked: bool) -> None: ...


class Guardian:
    """What to do when. It has no clock and does no I/O of its own: call `wake` when the time is `due`."""

    def __init__(self, line: GuardedPort, tell: Callable[[bytes], None]) -> None:
        self._line, self._tell = line, tell
        self._armed = self._fired = self._borrowed = False
        self._loop_heard = self._opened = 0.0
        self._give_up = math.inf
        self._heard: bytes | None = None  # since the last stop, until it is confirmed
        self._confirmations = 0
        self.duty: Duty | None = None
        self.due = math.inf
        self.orphaned = self.done = False

    @property
    def owes_stop(self) -> bool:
        return self._armed and not self.done

    def hear(self, message: bytes, descriptor: int | None, now: float) -> None:
        self._loop_heard = now
        if self._borrowed:  # the loop is back, and will open the port itself
            self._borrowed = False
            self._line.adopt(None)
        if message.startswith(DUTY):
            self.duty = Duty.decode(message[1:])
            self._line.adopt(descriptor)
        elif message == DISARM:
            self._armed, self.due = False, math.inf
        else:
            if message == RENEW:
                self._armed, self._fired, self.due = True, False, now + LEASE_S
            self._tell(ALIVE)

    def orphan(self, now: float) -> None:
        """The loop is gone."""
        self.orphaned, self.due, self._opened = True, now, now
        self._give_up = now + (GIVE_UP_S if self._armed else COURTESY_S)

    def wake(self, now: float) -> None:
        self.due = now + REPEAT_S
        if self.orphaned:
            self.done = now >= self._give_up or not self._send_stop(now)
            return
        # A loop that speaks is sending stops of its own, and would take the replies to ours for the replies to those.
        if not self._fired or now - self._loop_heard >= REPEAT_S:
            self._send_stop(now)  # its replies are left to the loop, which may wake up again
        if not self._fired:
            self._fired = True
            self._tell(FIRED)

    def received(self, data: bytes, now: float) -> None:
        """What the robot says once the loop is gone."""
        if self.duty and self._heard is not None:
            self._heard = self._heard[-256:] + data
            if re.search(self.duty.confirmation, self._heard):
                self._heard, self.due = None, now
                self._confirmations += 1
                self.done = self._confirmations >= CONFIRMATIONS

    def _send_stop(self, now: float) -> bool:
        """False if there is no point in trying again."""
        if self.duty is None:
            return False
        route, stop, _ = self.duty
        self._heard = b""
        stale = self.orphaned and route.address is not None and now - self._opened >= RECONNECT_S
        if not stale and self._line.write(route, stop):
            return True
        if not self._armed or route.gone_for_good:
            return False
        if self.orphaned or now - self._loop_heard >= LOOP_SILENT_S:
            self._borrowed, self._opened, self._confirmations = True, now, 0
            self._line.reopen(route, locked=self.orphaned)
            self._line.write(route, stop)
        return True


class OpenPort:
    def __init__(self) -> None:
        self.descriptor: int | None = None

    def adopt(self, descriptor: int | None) -> None:
        if self.descriptor is not None:
            with contextlib.suppress(OSError):
                os.close(self.descriptor)
        self.descriptor = descriptor

    def write(self, route: Route, data: bytes) -> bool:
        if self.descriptor is None:
            return False
        route.restore(self.descriptor)
        try:
            os.write(self.descriptor, data)
        except BlockingIOError:
            pass
        except OSError:
            self.adopt(None)  # while it is open, an adapter that returns cannot have its old name
            return False
        return True

    def reopen(self, route: Route, locked: bool) -> None:
        self.adopt(None)
        self.descriptor = route.reopen()
        if locked and self.descriptor is not None:
            lock(self.descriptor)

    def read(self) -> bytes:
        with contextlib.suppress(OSError):
            return b"" if self.descriptor is None else os.read(self.descriptor, 4096)
        return b""

    def release(self) -> None:
        if self.descriptor is not None:
            unlock(self.descriptor)
        self.adopt(None)


def _readable(descriptors: list[int | None], until: float) -> list[int]:
    poll = select.poll()
    for descriptor in descriptors:
        if descriptor is not None:
            poll.register(descriptor, select.POLLIN)
    wait_ms = None if until == math.inf else max(0.0, until - time.monotonic()) * 1e3
    return [descriptor for descriptor, _ in poll.poll(wait_ms)]


def _watch(guardian: Guardian, loop: socket.socket) -> None:
    """Until the loop's end of the socket closes."""
    while True:
        if not _readable([loop.fileno()], guardian.due):
            guardian.wake(time.monotonic())
            continue
        try:
            message, descriptors, _, _ = socket.recv_fds(loop, 2**16, 1)
        except ConnectionResetError:
            continue  # the loop left answers unread, and its last messages are still to come
        if not message:
            return
        guardian.hear(message, descriptors[0] if descriptors else None, now := time.monotonic())
        if now >= guardian.due:
            guardian.wake(now)


def _relieved(door: socket.socket, line: OpenPort, route: Route) -> bool:
    """Lend the port to whoever has come for it, and tell them where the robot was."""
    with contextlib.suppress(OSError), door.accept()[0] as successor:
        if is_trusted(successor):
            line.release()
            successor.settimeout(RELIEF_S)
            successor.send(route.encode().encode())
            return successor.recv(1) == RELIEVED
    return False


def _insist(guardian: Guardian, line: OpenPort, route: Route) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door:
        waiting: int | None = None
        if guardian.owes_stop:
            with contextlib.suppress(OSError):
                door.bind(guardian_address(route.port))
                door.listen()
                waiting = door.fileno()
        while not guardian.done:
            if (now := time.monotonic()) >= guardian.due:
                guardian.wake(now)
            elif waiting in (ready := _readable([waiting, line.descriptor], guardian.due)):
                if _relieved(door, line, route):
                    return
            elif ready and (data := line.read()):
                guardian.received(data, time.monotonic())
            else:  # a dead port is always readable
                _readable([waiting], guardian.due)


def name_process(name: str) -> None:
    """Leave all signals to the loop, and show up under a telling name."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    with contextlib.suppress(OSError):
        os.write(descriptor := os.open("/proc/self/comm", os.O_WRONLY), name.encode())
        os.close(descriptor)


def main() -> None:
    name_process("khepera-guard")
    loop, line = socket.socket(fileno=0), OpenPort()

    def tell(message: bytes) -> None:
        with contextlib.suppress(OSError):
            loop.send(message, socket.MSG_DONTWAIT)

    guardian = Guardian(line, tell)
    _watch(guardian, loop)
    guardian.orphan(time.monotonic())
    if guardian.duty:
        _insist(guardian, line, guardian.duty.route)
    line.release()

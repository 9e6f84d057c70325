"""How to get back to a port that was once open, as plain data. Standard library only, for the guardian."""

import contextlib
import fcntl
import hashlib
import json
import os
import socket
import struct
import termios
from pathlib import Path
from typing import NamedTuple

from kheperad.link.adapters import Identity, identity_of

CONNECT_TIMEOUT_S = 1.0
PSEUDO_TERMINALS = "/dev/pts/"
RELIEVED = b"T"
"""To a guardian that has outlived its loop: the stop is confirmed, or is another guardian's duty."""


def _created_ns(path: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.lstat(path).st_ctime_ns
    return None


def lock(descriptor: int) -> bool:
    """Keep everyone but root from opening the device. False if another program has locked it."""
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.ioctl(descriptor, termios.TIOCEXCL)
        return True
    return False


def unlock(descriptor: int) -> None:
    """Closing is not enough while anyone else has the device open. Another program's lock is left alone."""
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.ioctl(descriptor, termios.TIOCNXCL)
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def guardian_address(port: str) -> str:
    """The abstract socket on which a guardian that has outlived its loop waits to be relieved."""
    return "\0khepera-guard-" + hashlib.sha256(os.fsencode(port)).hexdigest()


def peer_user(peer: socket.socket) -> int:
    user: int = struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
    return user


def is_trusted(peer: socket.socket) -> bool:
    """Abstract sockets have no permissions, so both ends check that the other is the same user or root."""
    return peer_user(peer) in (0, os.geteuid())


class Route(NamedTuple):
    port: str
    """An absolute path or a URL."""
    address: tuple[str, int] | None = None
    settings: list[int] | None = None
    """The terminal's flags and speeds."""
    identity: Identity | None = None
    created_ns: tuple[int | None, int | None] = (None, None)
    """Of the name, and of the device that it led to."""

    @classmethod
    def to_device(cls, port: str, path: str, descriptor: int) -> "Route":
        created_ns = _created_ns(path), _created_ns(os.path.realpath(path))
        return cls(port, None, termios.tcgetattr(descriptor)[:6], identity_of(path), created_ns)

    def encode(self) -> str:
        return json.dumps(self)

    @classmethod
    def decode(cls, text: str | bytes) -> "Route":
        port, address, settings, identity, created_ns = json.loads(text)
        return cls(port, address and tuple(address), settings, identity and Identity(*identity), tuple(created_ns))

    def restore(self, descriptor: int) -> None:
        """Undo what another program has done to the baud rate or the framing."""
        if self.settings:
            with contextlib.suppress(OSError, termios.error):
                *settings, characters = termios.tcgetattr(descriptor)
                if settings != self.settings:
                    termios.tcsetattr(descriptor, termios.TCSANOW, [*self.settings, characters])

    @property
    def gone_for_good(self) -> bool:
        """A pseudo-terminal that has closed comes back only through a link."""
        return self.port.startswith(PSEUDO_TERMINALS) and _created_ns(self.port) != self.created_ns[1]

    def _device(self) -> str | None:
        if (path := self.identity.device() if self.identity else self.port) is None or self.gone_for_good:
            return None
        target = os.path.realpath(path)
        dangled = _created_ns(path) == self.created_ns[0] and _created_ns(target) != self.created_ns[1]
        # A pseudo-terminal's number passes to the next one, which may be somebody's shell.
        return None if dangled and target.startswith(PSEUDO_TERMINALS) else path

    def reopen(self) -> int | None:
        """A descriptor that does not block, whoever else has the port. None if it cannot be had just now."""
        with contextlib.suppress(OSError):
            if self.address:
                connection = socket.create_connection(self.address, CONNECT_TIMEOUT_S)
                connection.setblocking(False)
                return connection.detach()
            if (path := self._device()) and Path(path).is_char_device():
                return os.open(path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        return None

"""Opens a serial device or a TCP port. The only module that knows pyserial-asyncio."""

import asyncio
import contextlib
import errno
import os
import socket
import termios
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

import serial
import serial_asyncio

from kheperad.api.driver import Link
from kheperad.api.errors import KheperaError
from kheperad.host.paths import default_port
from kheperad.link.holders import claim, device_holder
from kheperad.link.route import CONNECT_TIMEOUT_S, RELIEVED, Route, guardian_address, is_trusted, lock, unlock


class _Transport(serial_asyncio.SerialTransport):  # type: ignore[misc]
    """The library writes one turn of the event loop late, polls before each read, and blocks while it closes."""

    def write(self, data: bytes) -> None:
        if self.is_closing():
            return
        try:
            os.write(self.serial.fileno(), data)
        except BlockingIOError:
            pass  # kilobytes are waiting, so nothing is listening: the request will time out
        except OSError:
            self.close()

    def _read_ready(self) -> None:
        try:
            data = os.read(self.serial.fileno(), 4096)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self._protocol.data_received(data)
        else:
            self.close()  # it was readable and has nothing, so the device is gone

    def _call_connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)
        unlock(self.serial.fileno())
        self.loop.run_in_executor(None, self.serial.close)

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self.serial if name == "socket" else default


def tcp_address(port: str) -> tuple[str, int] | None:
    """None for a device."""
    if "://" not in port:
        return None
    with contextlib.suppress(ValueError):
        url = urlsplit(port)
        if url.scheme == "socket" and url.hostname and url.port:
            return url.hostname, url.port
    raise KheperaError(f"{port}: a port is a device path, socket://HOST:PORT or sim://.")


class Port:
    """One robot's port, over all the times that it is opened. With no name, it is the only USB adapter."""

    def __init__(self, name: str | None, baud: int, stop_bits: int, shown_as: str | None = None) -> None:
        self._path, self._shown_as, self._baud, self._stop_bits = name or "", shown_as, baud, stop_bits
        self._transport: asyncio.BaseTransport | None = None
        self._held = contextlib.ExitStack()
        self._claimed = False
        self._predecessor: socket.socket | None = None
        self.route: Route | None = None
        self.holder: str | None = None
        """Who else had it when it was opened. Then it is good for a stop, and no more."""

    @property
    def name(self) -> str:
        return self._shown_as or self._path

    def claim(self) -> None:
        """Hold it against other daemons until `release`."""
        if not self._claimed:
            self._path = self._path or default_port()
            tcp_address(self._path)
            self._held.enter_context(claim(self._path))
            self._claimed = True

    def release(self) -> None:
        self._held.close()

    @property
    def _full_name(self) -> str:
        return self._path if "://" in self._path else str(Path(self._path).absolute())

    async def borrow(self) -> bool:
        """Whether a dead program's guardian was trying to stop this robot. It waits until `relieve` or `release`."""
        self.claim()
        if self._predecessor:
            return True
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            guardian = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            guardian.setblocking(False)
            guardian.connect(guardian_address(self._full_name))
            async with asyncio.timeout(2 * CONNECT_TIMEOUT_S):
                route = is_trusted(guardian) and await asyncio.get_running_loop().sock_recv(guardian, 2**16)
            if route:
                self.route, self._predecessor = Route.decode(route), guardian
                self._held.enter_context(stack.pop_all())
                return True
        return False

    def relieve(self) -> None:
        """Let the guardian that the port was borrowed from end."""
        if self._predecessor:
            with self._predecessor, contextlib.suppress(OSError):
                self._predecessor.send(RELIEVED)
            self._predecessor = None

    async def open(self, link: Link, despite_holder: bool = False) -> int:
        """Connect `link` to the port, and return the descriptor."""
        loop, protocol = asyncio.get_running_loop(), cast(asyncio.Protocol, link)
        if address := tcp_address(self._path):
            self._transport, self.route = await self._connect(protocol, address), Route(self._path, address)
        else:
            self._transport = _Transport(loop, protocol, await asyncio.to_thread(self._open_device, despite_holder))
            await asyncio.sleep(0)  # it calls connection_made on the next turn
        return int(self._transport.get_extra_info("socket").fileno())

    def restore(self) -> None:
        if self.route and self._transport and not self._transport.is_closing():
            self.route.restore(self._transport.get_extra_info("socket").fileno())

    async def _connect(self, protocol: asyncio.Protocol, address: tuple[str, int]) -> asyncio.BaseTransport:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                transport, _ = await asyncio.get_running_loop().create_connection(lambda: protocol, *address)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error) or "no answer"
            raise KheperaError(f"{self.name}: {cause}. Check that the serial server is running.") from error
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return transport

    def _open_device(self, despite_holder: bool) -> serial.Serial:
        path = self.route.identity.device() if self.route and self.route.identity else self._path
        if path is None:
            raise KheperaError(f"{self.name}: its USB adapter is unplugged. Plug it in, or restart to use another.")
        self.holder = device_holder(path)
        if self.holder and not despite_holder:
            raise KheperaError(f"{path}: held by {self.holder}. Close that program.")
        try:
            exclusive = None if despite_holder else True
            device = serial.Serial(
                path, self._baud, stopbits=self._stop_bits, exclusive=exclusive, timeout=0, write_timeout=0
            )
            self.route = Route.to_device(self._full_name, path, device.fileno())
        except (OSError, ValueError, termios.error) as error:
            raise KheperaError(f"{path}: {_explain(path, error)}") from error
        if not self.holder and not lock(device.fileno()):
            self.holder = "another program"
        with contextlib.suppress(ValueError, OSError):  # only USB adapters have the setting
            device.set_low_latency_mode(True)
        return device


def _explain(path: str, error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code == errno.ENOENT:
        return "no such device. Check the cable and the name; `kheperactl doctor` lists the ports."
    if code == errno.EACCES and not os.access(path, os.F_OK):
        return f"no permission to look into a folder on the way. `namei -l {path}` shows which."
    if code == errno.EACCES:
        return f"no permission. Join the group that owns it (see `ls -lL {path}`), then log in again."
    if code in (errno.EAGAIN, errno.EBUSY):
        return "held by another program. Close that program."
    return f"cannot be used as a serial port: {error}"

"""Opens a serial device or a TCP port. The only module that knows pyserial-asyncio."""

import asyncio
import contextlib
import errno
import os
import socket
import termios
from typing import Any
from urllib.parse import urlsplit

import serial
import serial_asyncio

from kheperad.errors import KheperaError
from kheperad.link.holders import device_holder

CONNECT_TIMEOUT_S = 1.0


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


async def open_port(port: str, baud: int, stop_bits: int, protocol: asyncio.Protocol) -> int:
    """Connect `protocol` to the port, and return the descriptor."""
    loop = asyncio.get_running_loop()
    if address := tcp_address(port):
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                transport, _ = await loop.create_connection(lambda: protocol, *address)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error) or "no answer"
            raise KheperaError(f"{port}: {cause}. Check that the serial server is running.") from error
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    else:
        transport = _Transport(loop, protocol, await asyncio.to_thread(_open_device, port, baud, stop_bits))
        await asyncio.sleep(0)  # it calls connection_made on the next turn
    return int(transport.get_extra_info("socket").fileno())


def _open_device(path: str, baud: int, stop_bits: int) -> serial.Serial:
    if holder := device_holder(path):
        raise KheperaError(f"{path}: held by {holder}. Close that program.")
    try:
        device = serial.Serial(path, baud, stopbits=stop_bits, exclusive=True, timeout=0, write_timeout=0)
    except (OSError, ValueError, termios.error) as error:
        raise KheperaError(f"{path}: {_explain(path, error)}") from error
    with contextlib.suppress(ValueError, OSError):  # only USB adapters have the setting
        device.set_low_latency_mode(True)
    return device


def _explain(path: str, error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code == errno.ENOENT:
        return "no such device. Check the cable and the name; `kheperactl doctor` lists the ports."
    if code == errno.EACCES:
        return f"no permission. Join the group that owns it (see `ls -lL {path}`), then log in again."
    if code in (errno.EAGAIN, errno.EBUSY):
        return "held by another program. Close that program."
    return f"cannot be used as a serial port: {error}"

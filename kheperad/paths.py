"""Where the commands find each other and keep their files."""

import os
from pathlib import Path

from kheperad.errors import KheperaError

SYSTEM_SOCKET = Path("/run/kheperad/control.sock")


def _home(variable: str, fallback: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / fallback) / "kheperad"


def state_dir(socket: Path) -> Path:
    """Named after the socket, so that one user's daemons do not share an emergency stop."""
    return Path(os.environ.get("STATE_DIRECTORY") or _home("XDG_STATE_HOME", ".local/state") / socket.stem)


def cache_dir() -> Path:
    return Path(os.environ.get("CACHE_DIRECTORY") or _home("XDG_CACHE_HOME", ".cache"))


def user_socket() -> Path:
    return _home("XDG_RUNTIME_DIR", ".local/state") / "control.sock"


def daemon_socket() -> Path:
    return Path(os.environ.get("KHEPERAD_SOCKET") or user_socket())


def client_sockets() -> list[Path]:
    """Where a client looks for a daemon, in order."""
    return [daemon_socket()] if os.environ.get("KHEPERAD_SOCKET") else [user_socket(), SYSTEM_SOCKET]


def serial_ports() -> dict[str, bool]:
    """And whether each is a USB adapter."""
    from serial.tools.list_ports import comports

    return {port.device: port.vid is not None for port in comports()}


def default_port() -> str:
    if port := os.environ.get("KHEPERA_PORT"):
        return port
    ports = serial_ports()
    adapters = [device for device, is_usb in ports.items() if is_usb]
    if len(adapters) == 1:
        return adapters[0]
    cause = "several USB serial adapters" if adapters else "no USB serial adapter"
    candidates = ", ".join(adapters or ports) or "none"
    raise KheperaError(
        f"no port given, and this host has {cause} (candidates: {candidates}). "
        "Name the port with its flag or in $KHEPERA_PORT; sim:// is a virtual robot."
    )

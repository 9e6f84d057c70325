"""Where the commands find each other and keep their files."""

import contextlib
import os
import zlib
from pathlib import Path

from kheperad.api.errors import KheperaError

SYSTEM_SOCKET = Path("/run/kheperad/control.sock")
SYSTEM_STATE_DIR = Path("/var/lib/kheperad")


def _home(variable: str, fallback: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / fallback) / "kheperad"


def state_dir(socket: Path) -> Path:
    """Named after the socket's whole path, so that no two daemons share an emergency stop or a calibration."""
    if given := os.environ.get("STATE_DIRECTORY"):
        return Path(given)
    by_stem, socket = _home("XDG_STATE_HOME", ".local/state") / socket.stem, socket.resolve()
    if socket == user_socket().resolve():
        return by_stem
    own = by_stem.with_name(f"{socket.stem}-{zlib.crc32(os.fsencode(socket)):08x}")
    if by_stem.is_dir() and not own.exists():
        _inherit(by_stem, own)
    return own


def _inherit(by_stem: Path, own: Path) -> None:
    """Release 0.1.0 named the folder by the stem alone. Its files may be any such socket's, so each gets a copy."""
    part = own.with_name(f"{own.name}.{os.getpid()}.part")
    part.mkdir(exist_ok=True)
    for file in [*by_stem.glob("estop.json"), *by_stem.glob("calibration-*.json")]:
        (part / file.name).write_bytes(file.read_bytes())
    with contextlib.suppress(OSError):  # another process was quicker
        part.rename(own)


def client_state_dirs(socket: str | Path | None = None) -> list[Path]:
    """Of the daemons that a client would look for."""
    sockets = [Path(socket)] if socket else client_sockets()
    system = [SYSTEM_STATE_DIR] if SYSTEM_SOCKET in sockets and SYSTEM_STATE_DIR.exists() else []
    return [state_dir(each) for each in sockets if each != SYSTEM_SOCKET] + system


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

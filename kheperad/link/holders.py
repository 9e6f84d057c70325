"""Who else has a port or a socket."""

import contextlib
import errno
import hashlib
import os
import re
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

from kheperad.api.errors import KheperaError


def _process(pid: int) -> str:
    with contextlib.suppress(OSError):
        return f"process {pid} ({Path(f'/proc/{pid}/comm').read_text().strip()})"
    return f"process {pid}"


def device_holder(path: str) -> str | None:
    """Terminal programs take no lock, so look at what processes have open, as far as we may."""
    device = os.path.realpath(path)
    try:
        if not Path(device).is_char_device():
            return None
    except OSError:
        return None  # opening it will say why
    for folder in Path("/proc").glob("[0-9]*"):
        opened, made = set(), set()
        with contextlib.suppress(OSError):
            for descriptor in (folder / "fd").iterdir():
                with contextlib.suppress(OSError):
                    opened.add(target := str(descriptor.readlink()))
                    if target.endswith("/ptmx"):
                        index = re.search(r"tty-index:\s*(\d+)", (folder / "fdinfo" / descriptor.name).read_text())
                        made.add(f"/dev/pts/{index[1]}" if index else device)  # not every kernel tells which
        # Whoever made a pseudo-terminal keeps both its ends open, and is the robot.
        if device in opened - made and int(folder.name) != os.getpid():
            return _process(int(folder.name))
    return None


def listener(address: str) -> str | None:
    """The process that listens on a Unix socket."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(address)
        except BlockingIOError:
            return "another process"
        except OSError:
            return None
        return _process(struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])


@contextlib.contextmanager
def claim(resource: str) -> Iterator[None]:
    """Hold `resource` against other daemons, by its name and as the device that it now is.

    A device's number passes to another once it is unplugged, so when it appeared is part of what it is.
    """
    identities = [resource if "://" in resource else str(Path(resource).absolute())]
    with contextlib.suppress(OSError):
        if (device := Path(os.path.realpath(resource))).is_char_device():
            identities.append(f"{device}\0{device.stat().st_ctime_ns}")
    with contextlib.ExitStack() as stack:
        for identity in identities:  # an abstract socket, so that even SIGKILL leaves nothing stale
            address = "\0kheperad-" + hashlib.sha256(os.fsencode(identity)).hexdigest()
            holder = stack.enter_context(socket.socket(socket.AF_UNIX))
            try:
                holder.bind(address)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                who = listener(address) or "another process"
                raise KheperaError(f"{resource}: already in use by {who}. Stop that one, or use it.") from error
            holder.listen()
        yield

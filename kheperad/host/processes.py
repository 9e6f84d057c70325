"""What Linux can do for a process."""

import contextlib
import ctypes
import os
import signal
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

PR_SET_PDEATHSIG = 1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 2**24
CPU_LATENCY = Path("/dev/cpu_dma_latency")


def take_realtime(priority: int, pid: int = 0) -> bool:
    """Children and threads started later do not inherit it."""
    try:
        os.sched_setscheduler(pid, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    except OSError:
        return False
    return True


@contextlib.contextmanager
def sleep_switch() -> Iterator[Callable[[bool], None] | None]:
    """A function that keeps idle CPUs out of their sleep states, or lets them in again. None if that is not allowed.

    The kernel forgets the request when this process ends, however it ends.
    """
    try:
        device = CPU_LATENCY.open("r+b", buffering=0)
    except OSError:
        yield None
        return

    def keep_awake(awake: bool) -> None:
        device.write(struct.pack("i", 0 if awake else -1))  # microseconds to wake up in, or no limit

    with device:
        yield keep_awake


def is_frozen(pid: int) -> bool:
    """As by Ctrl+Z. False for a process that cannot be seen."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
    except OSError:
        return False


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def keep_freed_memory() -> None:
    """Else glibc gives back large arrays, and under Dask small ones too. Then each generation waits for fresh pages."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(M_MMAP_THRESHOLD, KEPT_BYTES)

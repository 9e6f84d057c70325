"""What Linux can do for a process."""

import ctypes
import os
import signal

PR_SET_PDEATHSIG = 1


def take_realtime(priority: int, pid: int = 0) -> bool:
    """Children and threads started later do not inherit it."""
    try:
        os.sched_setscheduler(pid, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    except OSError:
        return False
    return True


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

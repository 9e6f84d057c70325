"""The clock that says whether a piece of work or a person's stop came first."""

import time


def now() -> float:
    """Seconds that nobody can set, and that go on while the host sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


STARTED = now()
"""When this program began. The kernel's figure will not do: after `exec` it is the shell's."""

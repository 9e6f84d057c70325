"""The stops that a state directory keeps. The daemon, `kv` and `kheperactl` all go by them."""

import contextlib
import os
import time
from pathlib import Path
from typing import Literal

import msgspec

from kheperad.host import clock
from kheperad.host.files import write_whole

SHUTDOWN = "shutdown"
"""Who stopped the robot, if it was by ending the daemon."""
KEPT = 2
"""No work is held by its own stop, so the last one of somebody else is needed too."""

LastStops = dict[str, float]
"""Who stopped the robot, and when."""


class _Stored(msgspec.Struct):
    version: Literal[1]
    unix_times: LastStops


def with_stop(stops: LastStops, by: str) -> LastStops:
    return dict(sorted((stops | {by: clock.now()}).items(), key=lambda stop: stop[1])[-KEPT:])


class StoredStops:
    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self._estop, self._last = state_dir / "estop.json", state_dir / "stops.json"

    def estopped(self) -> bool:
        """The file's presence is the latch, so that neither a full disk nor damage to it frees the robot."""
        return self._estop.exists()

    def keep_estop(self, estopped: bool) -> None:
        if estopped:
            self._estop.write_text('{"version": 1, "estopped": true}\n')
        else:
            self._estop.unlink(missing_ok=True)
        folder = os.open(self.state_dir, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def last(self) -> LastStops:
        """On the scale of `clock`. A damaged file counts as a stop at the time that it was written."""
        if not self._last.exists():
            return {}
        times = {"": self._last.stat().st_mtime}
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError, OSError):
            times = msgspec.json.decode(self._last.read_bytes(), type=_Stored).unix_times
        return {by: clock.now() - max(0.0, time.time() - when) for by, when in times.items()}

    def keep_last(self, stops: LastStops) -> None:
        offset_s = time.time() - clock.now()
        stored = _Stored(1, {by: when + offset_s for by, when in stops.items()})
        write_whole(self._last, msgspec.json.encode(stored) + b"\n")

"""Notices wheels that are told to turn and do not."""

from collections.abc import Callable

from kheperad.api import Wheels
from kheperad.daemon.faults import Fault
from kheperad.rpc.messages import Frame

STALLED_BELOW = 0.25
"""Of the commanded speed."""
CREEPING_MM_S = 16.0
"""One wheel that is told less than this may stand for mere friction."""
FREE_CYCLES = 3
"""In a row, to end a stall: one reading may be noise, or a damaged digit."""


def _is_stalled(commanded: Wheels, measured: Wheels) -> bool:
    """Both wheels together, or either alone."""
    told, done = [abs(speed) for speed in commanded], [abs(speed) for speed in measured]
    one = any(told[k] >= CREEPING_MM_S and done[k] < STALLED_BELOW * told[k] for k in (0, 1))
    return one or sum(done) < STALLED_BELOW * sum(told)


class StallClock:
    def __init__(self, period_s: float, clock: Callable[[], float] | None = None) -> None:
        """It counts each tick as a period, unless it is given a clock."""
        self._period_s, self._clock, self._free_at = period_s, clock, clock() if clock else 0.0
        self._commanded: Wheels = (0.0, 0.0)
        self._stalled = self._free = 0

    def stalled_s(self, frame: Frame) -> float:
        """Speeds are judged against the command of the tick before."""
        if not frame.state.moves or (frame.speeds_mm_s is None and frame.command_mm_s == self._commanded == (0, 0)):
            self._stalled, self._free = 0, FREE_CYCLES
        elif frame.speeds_mm_s is not None:
            self._free = 0 if _is_stalled(self._commanded, frame.speeds_mm_s) else self._free + 1
        self._stalled = 0 if self.is_free else self._stalled + 1
        self._commanded = frame.command_mm_s or (0.0, 0.0)
        if self._clock and self.is_free:
            self._free_at = self._clock()
        if self._free:
            return 0.0
        return self._clock() - self._free_at if self._clock else self._stalled * self._period_s

    def after_rest(self) -> None:
        """The motors were stopped since the last frame, so its command counts for nothing."""
        self._commanded = (0.0, 0.0)

    def check(self, frame: Frame, limit_s: float) -> float:
        """Returns `stalled_s`, or 0 with no limit."""
        if (stalled_s := self.stalled_s(frame) if limit_s else 0.0) >= limit_s > 0:
            raise Fault(f"the wheels stalled for {limit_s:g} s. Free the robot.", cause="stall")
        return stalled_s

    @property
    def is_free(self) -> bool:
        return self._free >= FREE_CYCLES

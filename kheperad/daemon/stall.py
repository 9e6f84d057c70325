"""Notices wheels that are told to turn and do not."""

from kheperad.api import Wheels
from kheperad.messages import Frame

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
    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._commanded: Wheels = (0.0, 0.0)
        self._stalled = self._free = 0

    def stalled_s(self, frame: Frame) -> float:
        """Speeds are judged against the command of the tick before."""
        if not frame.state.moves:
            self._stalled, self._free = 0, FREE_CYCLES
        elif frame.speeds_mm_s is not None:
            self._free = 0 if _is_stalled(self._commanded, frame.speeds_mm_s) else self._free + 1
        self._stalled = 0 if self.is_free else self._stalled + 1
        self._commanded = frame.command_mm_s or (0.0, 0.0)
        return self._stalled * self._period_s if self._free == 0 else 0.0

    @property
    def is_free(self) -> bool:
        return self._free >= FREE_CYCLES

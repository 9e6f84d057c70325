"""Notices wheels that are told to turn and do not."""

from kheperad.messages import Frame

STALLED_BELOW = 0.25
"""Of the commanded speed."""
FREE_CYCLES = 3
"""In a row, to end a stall: one reading may be noise, or a damaged digit."""


class StallClock:
    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._commanded_mm_s = 0.0
        self._stalled = self._free = 0

    def stalled_s(self, frame: Frame) -> float:
        """Speeds are judged against the command of the tick before."""
        if not frame.state.moves:
            self._stalled, self._free = 0, FREE_CYCLES
        elif frame.speeds_mm_s is not None:
            measured_mm_s = sum(map(abs, frame.speeds_mm_s))
            self._free = 0 if measured_mm_s < STALLED_BELOW * self._commanded_mm_s else self._free + 1
        self._stalled = 0 if self._free >= FREE_CYCLES else self._stalled + 1
        self._commanded_mm_s = sum(map(abs, frame.command_mm_s or ()))
        return self._stalled * self._period_s if self._free == 0 else 0.0

"""The daemon's running counts, for `status` and for metrics."""

from collections import Counter, deque
from collections.abc import Iterable

from kheperad.api.driver import ERROR_KINDS
from kheperad.daemon.faults import FAULT_CAUSES
from kheperad.daemon.safety.stall import StallClock
from kheperad.rpc.messages import Evaluation, Frame, Timing

RECENT_TICKS = 600


def _quantiles_ms(seconds: Iterable[float], *quantiles: float) -> list[float]:
    ordered = sorted(seconds) or [0.0]
    return [round(1e3 * ordered[min(len(ordered) - 1, int(q * len(ordered)))], 4) for q in quantiles]


class Counts:
    def __init__(self, period_s: float) -> None:
        self._stall = StallClock(period_s)
        self.stalled_s = 0.0
        self.faults = Counter(dict.fromkeys(FAULT_CAUSES, 0))
        self.last_frame: Frame | None = None
        self.link_errors = Counter(dict.fromkeys(ERROR_KINDS, 0))
        self.dropped = Counter(dict.fromkeys(("log_lines", "frames", "answers", "state", "recordings"), 0))
        self.evaluations = Counter(scored=0, failed=0)
        self.last_evaluation: Evaluation | None = None
        self._lateness_s: deque[float] = deque(maxlen=RECENT_TICKS)
        self._sense_to_act_s: deque[float] = deque(maxlen=RECENT_TICKS)

    def link_error(self, kind: str) -> None:
        self.link_errors[kind] += 1

    def frame(self, frame: Frame) -> None:
        self.last_frame, self.stalled_s = frame, self._stall.stalled_s(frame)
        self._lateness_s.append(frame.lateness_s)
        if frame.sense_to_act_s is not None:
            self._sense_to_act_s.append(frame.sense_to_act_s)
        if frame.reading is not None and frame.answer is None:
            self.dropped["answers"] += 1

    def fault(self, cause: str) -> None:
        self.faults[cause] += 1

    def drop(self, what: str) -> None:
        self.dropped[what] += 1

    def evaluated(self, result: Evaluation | None) -> None:
        """None for one that failed."""
        self.evaluations["scored" if result else "failed"] += 1
        self.last_evaluation = result or self.last_evaluation

    def timing(self) -> Timing:
        return Timing(*_quantiles_ms(self._lateness_s, 0.5, 0.99, 1), *_quantiles_ms(self._sense_to_act_s, 0.5, 0.99))

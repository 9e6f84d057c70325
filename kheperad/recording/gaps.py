"""Notices the ticks that are missing from a stream of frames."""


class Gaps:
    def __init__(self) -> None:
        self.lost: list[tuple[int, int]] = []
        """The first and last tick of each stretch."""
        self.lost_count = 0
        self.tick: int | None = None
        self._time = 0.0

    def before(self, tick: int, time: float) -> str | None:
        """What is missing before this frame. A daemon with no robot repeats a tick, and a new one starts over."""
        last, seconds = self.tick, time - self._time
        self.tick, self._time = tick, time
        if last is None or 0 <= tick - last <= 1:
            return None
        if tick < last:
            return f"the daemon was restarted after tick {last}, and {seconds:.1f} s are not recorded"
        self.lost.append((last + 1, tick - 1))
        self.lost_count += tick - last - 1
        return f"tick {last + 1} is lost" if tick - last == 2 else f"ticks {last + 1} to {tick - 1} are lost"

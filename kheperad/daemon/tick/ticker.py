"""The grid of absolute deadlines that ticks start on."""

import asyncio
import contextlib
import math
from collections.abc import Callable

LEAD_S = 0.0006
"""The loop wakes this early and spins the rest, since waking takes an uncertain time."""
ROUSE_S, ROUSED_LEAD_S = 0.004, 0.00025
"""If it may keep the CPUs from sleeping, it does so from this early on. Then waking is prompt."""
QUIET_MARGIN_S = 0.006
"""No other work starts this close to a deadline."""

KeepAwake = Callable[[bool], None]


class Ticker:
    def __init__(self, period_s: float, spin_until: Callable[[float], None], keep_awake: KeepAwake | None) -> None:
        self._loop = asyncio.get_running_loop()
        self._spin_until, self._keep_awake = spin_until, keep_awake
        self._awake = False
        self._origin = self._loop.time()
        self._index: int | None = None
        self._due: float | None = None  # the deadline of the coming tick, or of the one at work
        self._done = asyncio.Event()
        self.period_s = period_s
        self.deadline = self._origin
        self.started = self._origin
        self.overruns = 0

    async def wake(self, alert: bool) -> None:
        """Return just before the next deadline. Deadlines already past are skipped, never made up for.

        With `alert` the CPUs stay awake until the tick is done.
        """
        index = self._next_index()
        while True:
            self._due = self._origin + index * self.period_s
            if alert and self._keep_awake:
                await asyncio.sleep(self._due - ROUSE_S - self._loop.time())
                self._set_awake(True)
            await asyncio.sleep(self._due - (ROUSED_LEAD_S if self._awake else LEAD_S) - self._loop.time())
            if self._loop.time() - self._due < self.period_s / 2:
                break
            index = self._next_index()
        if self._index is not None:
            self.overruns += index - self._index - 1
        self._index, self.deadline = index, self._due

    def hurry(self) -> None:
        """In place of `wake`: the next tick is due now, and off the grid."""
        self._index = self._due = None
        self.deadline = self._loop.time()
        self._set_awake(True)

    def _set_awake(self, awake: bool) -> None:
        if self._keep_awake and awake != self._awake:
            self._awake = awake
            self._keep_awake(awake)

    def _next_index(self) -> int:
        index = math.ceil((self._loop.time() - self._origin) / self.period_s)
        return index if self._index is None else max(index, self._index + 1)

    def start(self) -> bool:
        """Called with the tick's first bytes in hand, so that nothing runs between deadline and write."""
        self._spin_until(self.deadline)
        self.started = max(self._loop.time(), self.deadline)
        return True

    def done(self) -> None:
        """The motors have their command: other work may run until the next deadline is near."""
        if self._due is not None:
            self._due = self.deadline + self.period_s
            self._set_awake(False)
        self._done.set()
        self._done.clear()

    def pause(self) -> None:
        """No tick is due until the next `wake`, and that is no overrun."""
        self._index = self._due = None
        self._set_awake(False)
        self.done()

    async def quiet(self) -> None:
        """Wait for a moment when work cannot delay a tick. Gives up after three, so that none starves."""
        margin_s = min(QUIET_MARGIN_S, self.period_s / 4)
        for _ in range(3):
            if self._due is None or self._loop.time() < self._due - margin_s:
                return
            await self.next_gap()

    async def next_gap(self) -> None:
        """Wait until the next tick is done, or a period at most."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.period_s):
                await self._done.wait()

    @property
    def due(self) -> float:
        return math.inf if self._due is None else self._due

"""Reads for watchers, in the line's spare time."""

import asyncio
import functools
import math
from collections.abc import Callable

from kheperad.robots.kteam.command import Values
from kheperad.robots.kteam.plan import Line, Plan, Read
from kheperad.robots.kteam.scheduler import Priority, Scheduler

WATCHED_PIXELS = 16
SELDOM = {"ambient": 10, "counters": 10}
"""Ticks between reads. Each exchange costs CPU time, and these are of less interest."""


def _unplanned(line: Line, plan: Plan) -> list[Read]:
    planned = {*plan.needs.sensors, *(read.sensor for read in plan.afterwards)}
    reads = [line.reads(sensor)[0] for sensor in ("proximity", "ambient", "counters") if sensor not in planned]
    if line.camera and "pixels" not in planned:
        reads += line.reads("pixels", line.camera.optics.spread(WATCHED_PIXELS))
    return reads


class SpareReads:
    def __init__(self, slack_s: float, store: Callable[[Read, Values], None]) -> None:
        self._slack_s, self._store = slack_s, store
        self._last_served: dict[str, int] = {}
        self._ticks = 0
        self._plan: Plan | None = None
        self._reads: list[Read] = []

    def ask(self, scheduler: Scheduler, line: Line, plan: Plan, next_deadline: float) -> None:
        """Whatever has waited longest goes first, and only if even its timeout ends before the next tick."""
        self._ticks += 1
        if self._plan is not plan:
            self._plan, self._reads = plan, _unplanned(line, plan)
        for read in sorted(self._reads, key=lambda read: self._last_served.get(read.sensor, 0)):
            if self._ticks - self._last_served.get(read.sensor, -math.inf) < SELDOM.get(read.sensor, 1):
                continue
            send_by = next_deadline - line.wire_s([read.command]) - self._slack_s - 0.002
            reply = scheduler.ask(read.command, Priority.SPARE, send_by)
            reply.add_done_callback(functools.partial(self._answered, read))

    def _answered(self, read: Read, reply: "asyncio.Future[Values | None]") -> None:
        if (values := reply.result()) is not None:
            self._last_served[read.sensor] = self._ticks
            self._store(read, values)

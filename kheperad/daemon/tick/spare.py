"""Reads for watchers, in the line's spare time."""

import asyncio
import functools
import math
from collections.abc import Callable

from kheperad.api import Needs
from kheperad.api.driver import Driver, Link, Plan, Priority, Read, Values

WATCHED = ("proximity", "ambient", "counters", "pixels")
WATCHED_PIXELS = 16
SELDOM = {"ambient": 10, "counters": 10}
"""Ticks between reads. Each exchange costs CPU time, and these are of less interest."""


def _unplanned(driver: Driver, plan: Plan) -> list[Read]:
    planned = {*plan.needs.sensors, *(read.sensor for read in plan.afterwards + plan.checks)}
    needs = Needs(pixels=driver.robot.camera.spread(WATCHED_PIXELS) if driver.robot.camera else ())
    sensors = [sensor for sensor in WATCHED if sensor not in planned and driver.can_read(sensor)]
    return [read for sensor in sensors for read in driver.reads(sensor, needs)]


class SpareReads:
    def __init__(self, store: Callable[[Read, Values], None]) -> None:
        self._store = store
        self._last_served: dict[str, int] = {}
        self._ticks = 0
        self._plan: Plan | None = None
        self._reads: list[Read] = []

    def ask(self, link: Link, driver: Driver, plan: Plan, next_deadline: float) -> None:
        """Whatever has waited longest goes first, and only if even its timeout ends before the next tick."""
        self._ticks += 1
        if self._plan is not plan:
            self._plan, self._reads = plan, _unplanned(driver, plan)
        for read in sorted(self._reads, key=lambda read: self._last_served.get(read.sensor, 0)):
            if self._ticks - self._last_served.get(read.sensor, -math.inf) < SELDOM.get(read.sensor, 1):
                continue
            send_by = next_deadline - driver.wire_s([read.command]) - driver.reply_slack_s - 0.002
            reply = link.ask(read.command, Priority.SPARE, send_by)
            reply.add_done_callback(functools.partial(self._answered, read))

    def _answered(self, read: Read, reply: "asyncio.Future[Values | None]") -> None:
        if (values := reply.result()) is not None:
            self._last_served[read.sensor] = self._ticks
            self._store(read, values)

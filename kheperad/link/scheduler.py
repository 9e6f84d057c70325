"""Shares one line among all requests, and makes sure that each reply goes to the request it answers.

A robot answers in order, but a reply carries nothing except its request's letter. So the scheduler
keeps a list of the replies still owed. A request never goes out while a reply that looks like its own
is owed: a barrier, which is a harmless request with another letter, goes first. Once the barrier is
answered, everything before it has either come or been lost.

As a rule one request is out at a time. On a line with a long round trip, pipelined ones follow each other at once.
"""

import asyncio
import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

from kheperad.api.driver import Command, Driver, OutOfStep, Priority, Values

MOST_OWED = 64
TRIES = 3


@dataclass(order=True, slots=True)
class _Request:
    priority: Priority
    order: int
    command: Command = field(compare=False)
    reply: "asyncio.Future[Values | None]" = field(compare=False)
    deadline: float = field(compare=False)
    may_write: Callable[[], bool] | None = field(compare=False)
    overlap: bool = field(compare=False)
    pipelined: bool = field(compare=False, default=False)


@dataclass(slots=True, eq=False)
class _Exchange:
    """A request that is out, and whose reply is waited for."""

    command: Command
    waiter: _Request | None  # None for a barrier
    timer: asyncio.TimerHandle = field(init=False)


class Scheduler(asyncio.Protocol):
    """The `Link` to a robot."""

    def __init__(self, driver: Driver, count_error: Callable[[str], None] = lambda kind: None) -> None:
        self._loop = asyncio.get_running_loop()
        self._count_error = count_error
        self.adopt(driver)
        self._barriers, self._pipelines = driver.first_barriers, False  # until the robot is known
        self._queue: list[_Request] = []
        self._order = itertools.count()
        self._owed: list[Command] = []
        self._out: list[_Exchange] = []
        self._echo = (b"", 0.0)  # the last reply's prefix, and until when a double of it may still come
        self.transport: asyncio.Transport | None = None
        self._overlapped: Command | None = None
        self.round_trip_s = 0.0
        self.unconfirmed = 0
        self.rebooted = False
        self.out_of_step = ""
        self.refusals = 0
        self.last_byte = float("-inf")
        self.bytes_sent = 0
        self.bytes_received = 0

    def ask(
        self,
        command: Command,
        priority: Priority = Priority.TICK,
        deadline: float = float("inf"),
        may_write: Callable[[], bool] | None = None,
        overlap: bool = False,
        pipelined: bool = False,
    ) -> "asyncio.Future[Values | None]":
        reply: asyncio.Future[Values | None] = self._loop.create_future()
        manner = overlap and self._pipelines, pipelined and self._pipelines
        heapq.heappush(self._queue, _Request(priority, next(self._order), command, reply, deadline, may_write, *manner))
        self._send_next()
        return reply

    async def insist(self, command: Command) -> Values | None:
        for _ in range(TRIES):
            if (values := await self.ask(command)) is not None:
                return values
        return None

    def stop(self, command: Command) -> "asyncio.Future[Values | None]":
        """Ask for a stop ahead of everything. If it has to wait, an unconfirmed copy goes out right now."""
        if self.transport is not None and self._pipelines:
            if self._out or self._ambiguous(command):
                self._write(command)
        elif self.transport is not None and not self._out and self._is_owed(command):
            # This robot throws away what comes before it has answered, so the copy gets the line to itself.
            self._begin(command, _Request(Priority.STOP, 0, command, self._loop.create_future(), 0, None, False))
        return self.ask(command, Priority.STOP)

    def _echoes(self, command: Command) -> bool:
        return command.prefix == self._echo[0] and self._loop.time() < self._echo[1]

    def _ambiguous(self, command: Command) -> bool:
        doubled = self._echoes(command) and not (self._overlapped or self._out)  # whose reply is the barrier
        return doubled or self._is_owed(command)

    def _is_owed(self, command: Command) -> bool:
        return command.prefix in [owed.prefix for owed in self._owed]

    def _barrier(self, blocked: Command) -> Command | None:
        """The barrier whose reply settles the most of what is owed."""
        owed = [command.prefix for command in self._owed]
        others = [b for b in self._barriers if b.prefix != blocked.prefix]
        usable = [b for b in others if b.prefix != self._echo[0]] or [b for b in others if not self._echoes(b)]
        return max(usable, key=lambda b: owed.index(b.prefix) if b.prefix in owed else len(owed), default=None)

    def _may_follow(self, request: _Request) -> bool:
        return request.pipelined and all(out.waiter for out in self._out) and not self._ambiguous(request.command)

    def _send_next(self) -> None:
        while self._queue and (not self._out or self._may_follow(self._queue[0])):
            request = self._queue[0]
            if request.reply.done() or self.transport is None or self._loop.time() > request.deadline:
                self._resolve(heapq.heappop(self._queue), None)
            elif self._ambiguous(request.command):
                if barrier := self._barrier(request.command):
                    self._begin(barrier, None)
                elif self._loop.time() < self._echo[1]:  # a robot with few commands has none to spare just now
                    self._loop.call_at(self._echo[1], self._send_next)
                    return
                else:  # it has none at all, so a like reply that has timed out counts as lost
                    self._owed = [owed for owed in self._owed if owed.prefix != request.command.prefix]
            else:
                heapq.heappop(self._queue)
                if request.may_write is None or request.may_write():
                    self._begin(request.command, request)
                else:
                    self._resolve(request, None)

    def _begin(self, command: Command, waiter: _Request | None) -> None:
        self._write(command)
        if waiter and waiter.overlap:
            self._overlapped, self.unconfirmed = command, self.unconfirmed + 1
            self._resolve(waiter, ())
            return
        self._out.append(exchange := _Exchange(command, waiter))
        due = [out.command for out in self._out] + ([self._overlapped] if self._overlapped else [])
        # A camera may have just begun a frame that it cannot use, so a wait is allowed twice.
        limit_s = sum(each.longest * self._byte_s + 2 * each.wait_s for each in due) + self._slack_s + self.round_trip_s
        exchange.timer = self._loop.call_later(limit_s, self._fail, exchange, "timeout")

    def _write(self, command: Command) -> None:
        assert self.transport is not None
        self.transport.write(command.request)
        self.bytes_sent += len(command.request)
        self._owed.append(command)
        del self._owed[:-MOST_OWED]

    def _end(self, exchange: _Exchange, values: Values | None) -> None:
        exchange.timer.cancel()
        if exchange.waiter:
            self._resolve(exchange.waiter, values)
        self._out.remove(exchange)

    def _end_all(self) -> None:
        while self._out:
            self._end(self._out[0], None)

    def _fail(self, exchange: _Exchange, kind: str) -> None:
        """The reply stays owed, since it may yet come. A failed barrier fails the request behind it."""
        self._count_error(kind)
        if exchange.waiter is None and self._queue:
            self._resolve(heapq.heappop(self._queue), None)
        self._end(exchange, None)
        if kind == "timeout":
            self._send_next()

    @staticmethod
    def _resolve(request: _Request, values: Values | None) -> None:
        if not request.reply.done():
            request.reply.set_result(values)

    def _received(self, line: bytes) -> None:
        for index, command in enumerate(self._owed):
            if (values := command.parse(line)) is not None:
                if not self._echoes(command):  # else it may be a double, which proves nothing
                    self._settle(index, values, len(line) + 2)
                return
        if self._driver.is_banner(line):
            self._count_error("reboot")
            self.rebooted = True
        elif self._out and self._driver.is_refusal(line):
            self.refusals += 1
            self._fail(self._out[0], "refused")
        elif damaged := [out for out in self._out if out.command.starts(line)]:
            self._fail(damaged[0], "malformed")
        else:
            self._count_error("unexpected")

    def _settle(self, index: int, values: Values, size: int) -> None:
        """A reply has come, so all those owed before it are lost."""
        command = self._owed[index]
        if self._overlapped and any(owed is self._overlapped for owed in self._owed[: index + 1]):
            self.unconfirmed = 0 if command is self._overlapped else self.unconfirmed
            self._overlapped = None
        del self._owed[: index + 1]
        self._echo = command.prefix, self._loop.time() + size * self._byte_s + self._slack_s
        for out in [out for out in self._out if not self._owed_again(out.command)]:
            if out.command is not command:
                self._count_error("timeout")
            self._end(out, values if out.command is command else None)

    def _owed_again(self, command: Command) -> bool:
        return any(owed is command for owed in self._owed)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._framing, self.out_of_step = self._driver.framing(), ""

    def adopt(self, driver: Driver) -> None:
        self._driver, self._framing = driver, driver.framing()
        self._barriers, self._pipelines = driver.barriers, driver.pipelines
        self._byte_s, self._slack_s = driver.byte_s, driver.reply_slack_s

    def data_received(self, data: bytes) -> None:
        self.bytes_received += len(data)
        self.last_byte = self._loop.time()
        try:
            for line in () if self.out_of_step else self._framing.feed(data):
                self._received(line)
        except OutOfStep as error:
            self.out_of_step = str(error)
            self._count_error("malformed")
            self._end_all()
        self._send_next()

    def connection_lost(self, exc: Exception | None) -> None:
        self.transport = None
        self._end_all()
        self._send_next()

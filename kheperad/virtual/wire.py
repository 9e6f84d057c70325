"""The robot's end of a serial line: bytes take as long as the baud rate says."""

import asyncio
from collections import deque
from collections.abc import Callable

from kheperad.api.driver import Driver, Firmware
from kheperad.api.driver.framing import MAX_LINE_BYTES
from kheperad.api.robot import PERIOD_S
from kheperad.virtual.faults import Exchange, Faults

BABBLE_S = 0.01


class _Delay:
    """Hands things on in their order, each so much later."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._under_way: deque[Callable[[], None]] = deque()

    def pass_on(self, delay_s: float, deliver: Callable[[], None]) -> None:
        if delay_s or self._under_way:
            self._under_way.append(deliver)
            self._loop.call_later(delay_s, lambda: self._under_way.popleft()())
        else:
            deliver()


class Wire:
    """In lockstep nothing waits. The robot's own time passes with the bytes, and each motor command
    completes a cycle of 100 ms, so a host that never pauses sees what one with a 100 ms loop would."""

    def __init__(
        self, board: Firmware, driver: Driver, write: Callable[[bytes], None], lockstep: bool = False, seed: int = 0
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._origin = self._loop.time()
        self._to_host, self._lockstep = write, lockstep
        self._inward, self._outward = _Delay(), _Delay()
        self.round_trip_s = 0.0
        """As over Bluetooth, half of it each way."""
        self._partial, self._partial_since = b"", 0.0
        self._receiving_until = self._sending_until = 0.0
        self._waiting: deque[Exchange] = deque()
        self._busy = False
        self._cycle_start_s = 0.0
        self._held_back = b""  # in lockstep, a late reply comes with the next one
        self.board, self.driver = board, driver
        board.in_lockstep = lockstep
        self.faults = Faults(seed, self._loop.time)
        self.faults.babble = self._babble
        self.on_executed: Callable[[Exchange], None] = lambda exchange: None
        self.on_replied: Callable[[Exchange], None] = lambda exchange: None

    @property
    def _byte_s(self) -> float:
        return self.driver.byte_s

    def _write(self, data: bytes) -> None:
        self._outward.pass_on(self.round_trip_s / 2, lambda: self._to_host(data))

    def receive(self, data: bytes, now: float) -> None:
        self._inward.pass_on(self.round_trip_s / 2, lambda: self._take_in(data, now))

    def _take_in(self, data: bytes, now: float) -> None:
        start, byte_s = max(now + self.round_trip_s / 2, self._receiving_until), self._byte_s
        self._receiving_until = start + len(data) * byte_s
        for count, byte in enumerate(data, 1):
            self._partial_since = self._partial_since if self._partial else now
            self._partial = self._partial[:MAX_LINE_BYTES] + bytes([byte])
            if (request := self.board.request_in(self._partial)) is None:
                continue
            if request and self._has_room(len(request) + 1):
                self._waiting.append(Exchange(request, self._partial_since, start + count * byte_s))
            self._partial = b""
        self._next()

    def _has_room(self, size: int) -> bool:
        queued = sum(len(exchange.request) + 1 for exchange in self._waiting)
        return not queued or queued + size <= self.board.queue_bytes

    def _babble(self, seconds: float) -> None:
        self._write(b"7" * int(BABBLE_S / self._byte_s))
        if seconds > BABBLE_S:
            self._loop.call_later(BABBLE_S, self._babble, seconds - BABBLE_S)

    def catch_up(self) -> None:
        if not self._lockstep:
            self.board.advance_to(self._loop.time() - self._origin)

    def _next(self) -> None:
        while self._lockstep and self._waiting:
            self._execute_in_lockstep(self._waiting.popleft())
        if self._waiting and not self._busy:
            self._busy = True
            exchange = self._waiting.popleft()
            self._loop.call_at(start := max(exchange.arrived, self._sending_until), self._execute, exchange, start)

    def _execute(self, exchange: Exchange, start: float) -> None:
        self.catch_up()
        self.faults.answer(exchange, self.board)
        self.on_executed(exchange)
        if not self.driver.pipelines:
            self._waiting.clear()
        wait_s = exchange.late_s + (self.board.wait_s(exchange.request) if exchange.reply else 0)
        self._sending_until = start + wait_s + len(exchange.reply) * self._byte_s
        self._loop.call_at(self._piece_due(exchange, 0), self._send, exchange, 0)

    def _piece_due(self, exchange: Exchange, sent: int) -> float:
        return self._sending_until - max(0, len(exchange.reply) - sent - exchange.piece_bytes) * self._byte_s

    def _send(self, exchange: Exchange, sent: int) -> None:
        self._write(exchange.reply[sent : sent + exchange.piece_bytes])
        if (sent := sent + exchange.piece_bytes) < len(exchange.reply):
            self._loop.call_at(self._piece_due(exchange, sent), self._send, exchange, sent)
            return
        self._busy = False
        self.on_replied(exchange)
        self._next()

    def _execute_in_lockstep(self, exchange: Exchange) -> None:
        board = self.board
        board.advance_to(board.time_s + (len(exchange.request) + 1) * self._byte_s)
        self.faults.answer(exchange, board)
        self.on_executed(exchange)
        done_s = board.time_s + len(exchange.reply) * self._byte_s
        if board.ends_cycle(exchange.request):
            done_s = self._cycle_start_s = max(done_s, self._cycle_start_s + PERIOD_S)
        self._write(self._held_back + (b"" if exchange.late_s else exchange.reply))
        self._held_back = exchange.reply if exchange.late_s else b""
        board.advance_to(done_s)
        self.on_replied(exchange)

"""The robot's end of a serial line: bytes take as long as the baud rate says."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from kheperad.protocol.framing import MAX_LINE_BYTES
from kheperad.sim.firmware import Board

CHUNK_BYTES = 32
"""Replies arrive in pieces of this size, much as from a USB adapter."""
MOST_WAITING = 256
"""Requests beyond this are lost, as when a real robot's buffer overflows."""
CYCLE_S = 0.1


@dataclass
class Exchange:
    request: bytes
    received: float
    """When the host's first byte was read, on the monotonic clock."""
    arrived: float
    """When its last byte had crossed the wire."""
    reply: bytes = b""


class Wire:
    """In lockstep nothing waits. The robot's own time passes with the bytes, and each motor command
    completes a cycle of 100 ms, so a host that never pauses sees what one with a 100 ms loop would."""

    def __init__(self, board: Board, baud: int, write: Callable[[bytes], None], lockstep: bool = False) -> None:
        self._loop = asyncio.get_running_loop()
        self._origin = self._loop.time()
        self._write, self._lockstep = write, lockstep
        self._partial, self._partial_since = b"", 0.0
        self._receiving_until = self._sending_until = 0.0
        self._waiting: deque[Exchange] = deque()
        self._busy = False
        self._cycle_start_s = 0.0
        self.board, self.baud = board, baud
        self.on_execute: Callable[[Exchange], None] = lambda exchange: None
        self.on_replied: Callable[[Exchange], None] = lambda exchange: None

    @property
    def _byte_s(self) -> float:
        return self.board.model.byte_s(self.baud)

    def receive(self, data: bytes, now: float) -> None:
        start = max(now, self._receiving_until)
        self._receiving_until = start + len(data) * self._byte_s
        *ends, rest = data.replace(b"\r", b"\n").split(b"\n")
        for end in ends:
            start += (len(end) + 1) * self._byte_s
            if (request := self._partial + end) and len(self._waiting) < MOST_WAITING:
                self._waiting.append(Exchange(request, self._partial_since if self._partial else now, start))
            self._partial = b""
        self._partial_since = self._partial_since if self._partial else now
        self._partial = (self._partial + rest)[:MAX_LINE_BYTES]
        self._next()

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

    def answer(self, exchange: Exchange) -> float:
        """Fills in the reply, and returns how much later than usual it comes."""
        exchange.reply = self.board.answer(exchange.request)
        self.on_execute(exchange)
        return 0.0

    def _execute(self, exchange: Exchange, start: float) -> None:
        self.catch_up()
        start += self.answer(exchange)
        if not self.board.model.pipelines:
            self._waiting.clear()
        self._sending_until = start + len(exchange.reply) * self._byte_s
        self._loop.call_at(self._chunk_due(exchange, 0), self._send, exchange, 0)

    def _chunk_due(self, exchange: Exchange, sent: int) -> float:
        return self._sending_until - max(0, len(exchange.reply) - sent - CHUNK_BYTES) * self._byte_s

    def _send(self, exchange: Exchange, sent: int) -> None:
        self._write(exchange.reply[sent : sent + CHUNK_BYTES])
        if (sent := sent + CHUNK_BYTES) < len(exchange.reply):
            self._loop.call_at(self._chunk_due(exchange, sent), self._send, exchange, sent)
            return
        self._busy = False
        self.on_replied(exchange)
        self._next()

    def _execute_in_lockstep(self, exchange: Exchange) -> None:
        board = self.board
        board.advance_to(board.time_s + (len(exchange.request) + 1) * self._byte_s)
        self.answer(exchange)
        done_s = board.time_s + len(exchange.reply) * self._byte_s
        if exchange.request.startswith(b"D,"):
            done_s = self._cycle_start_s = max(done_s, self._cycle_start_s + CYCLE_S)
        self._write(exchange.reply)
        board.advance_to(done_s)
        self.on_replied(exchange)

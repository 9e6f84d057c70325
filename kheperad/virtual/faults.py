"""Seeded faults of the virtual robot's line. docs/simulator.md lists the orders."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from kheperad.api.driver import Firmware
from kheperad.api.errors import KheperaError, unknown

OF_ONE_EXCHANGE = ("lose", "late", "double", "split", "corrupt", "ignore", "junk", "reboot")
LASTING = ("silence", "unplug", "babble")
KINDS = (*OF_ONE_EXCHANGE, *LASTING)
LATE_S = (0.05, 0.25)
DEFAULT_SECONDS = 1.0


@dataclass
class Exchange:
    request: bytes
    received: float
    """When the host's first byte was read, on the monotonic clock."""
    arrived: float
    """When its last byte had crossed the wire."""
    reply: bytes = b""
    fault: str | None = None
    late_s: float = 0.0
    piece_bytes: int = 32
    """Replies arrive in pieces, much as from a USB adapter."""


def _number(text: str, order: str, most: float) -> float:
    try:
        if 0 <= (value := float(text.replace(",", "."))) <= most:
            return value
    except ValueError:
        pass
    raise KheperaError(f"fault {order!r}: expected a number from 0 to {most:g}, not {text!r}.")


class Faults:
    def __init__(self, seed: int, clock: Callable[[], float]) -> None:
        self._random, self._clock = random.Random(seed), clock
        self._chances: dict[str, float] = {}
        self._ordered: list[tuple[bytes, str, bytes]] = []  # for the next request that starts so: a kind, a reply
        self._silent_until = 0.0
        self.unplug: Callable[[float], None] = lambda seconds: None
        self.babble: Callable[[float], None] = lambda seconds: None

    def order(self, order: str) -> None:
        kind, equals, chance = order.partition("=")
        kind, *words = kind.split() or [""]
        kind = kind.lower()
        if kind == "calm":
            self._chances, self._ordered, self._silent_until = {}, [], 0.0
        elif kind == "forge" and words:
            self._ordered.append((words[0][:1].upper().encode(), kind, words[0].encode() + b"\r\n"))
        elif kind not in KINDS:
            raise KheperaError(unknown("fault", kind, (*KINDS, "forge", "calm")))
        elif equals:
            self._chances[kind] = _number(chance, order, 1)
        elif kind in LASTING:
            self._begin(kind, _number(words[0], order, 86400) if words else DEFAULT_SECONDS)
        else:
            self._ordered.append(("".join(words).upper().encode(), kind, b""))

    def _begin(self, kind: str, seconds: float) -> None:
        if kind != "unplug":
            self._silent_until = self._clock() + seconds
        if kind != "silence":
            (self.unplug if kind == "unplug" else self.babble)(seconds)

    def _choose(self, request: bytes) -> tuple[str | None, bytes]:
        if self._clock() < self._silent_until:
            return "ignore", b""
        for index, (start, _, _) in enumerate(self._ordered):
            if request.startswith(start):
                return self._ordered.pop(index)[1:]
        return next((kind for kind, chance in self._chances.items() if self._random.random() < chance), None), b""

    def answer(self, exchange: Exchange, board: Firmware) -> None:
        """Has the board answer, unless a fault keeps the request from it."""
        kind, forged = self._choose(exchange.request)
        exchange.fault = kind
        if kind in LASTING:
            self._begin(kind, DEFAULT_SECONDS)
        elif kind == "reboot":
            exchange.reply = board.boot()
        elif kind != "ignore":
            exchange.reply = board.respond(exchange.request)
            exchange.reply = forged or self._damaged(exchange)

    def _damaged(self, exchange: Exchange) -> bytes:
        reply, draw = exchange.reply, self._random
        match exchange.fault:
            case "lose":
                return b""
            case "double":
                return reply * 2
            case "junk":
                return draw.randbytes(draw.randint(1, 20)) + draw.choice((b"", b"\r\n")) + reply
            case "corrupt" if reply:
                at, byte = draw.randrange(len(reply)), bytes([draw.choice(b"0123456789,-" + draw.randbytes(12))])
                return reply[:at] + draw.choice((byte + reply[at + 1 :], byte + reply[at:], reply[at + 1 :], b""))
            case "late":
                exchange.late_s = draw.uniform(*LATE_S)
            case "split":
                exchange.piece_bytes = draw.randint(1, 5)
        return reply

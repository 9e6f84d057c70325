"""Requests, each with the one message that answers it."""

import re
from dataclasses import dataclass
from functools import cached_property

from kheperad.api import KheperaError
from kheperad.api.driver import Command, Stop, Values
from kheperad.robots.thymio.aseba import HEADER, MOST_PAYLOAD_BYTES, PROTOCOL, Type, packed, request, signed
from kheperad.robots.thymio.description import Description

DESCRIPTION_BYTES = 8000
"""The longest that is waited for. A Thymio's has about 5,000."""


@dataclass(frozen=True)
class Query(Command):
    """It is answered by a message of the type in `prefix`, which comes back as its bytes."""

    name: str = ""
    size: int = HEADER.size + 8

    def starts(self, line: bytes) -> bool:
        return line[4:6] == self.prefix

    def parse(self, line: bytes) -> Values | None:
        return tuple(line) if self.starts(line) else None

    @cached_property
    def longest(self) -> int:
        return len(self.request) + self.size

    @property
    def shortest(self) -> int:
        return self.longest

    def __str__(self) -> str:
        return self.name


class _Presence(Query):
    def parse(self, line: bytes) -> Values | None:
        """The robot's id."""
        return (HEADER.unpack_from(line)[1],) if self.starts(line) else None


class _Lockstep(Query):
    def parse(self, line: bytes) -> Values | None:
        return tuple(line[HEADER.size :]) if self.starts(line) else None


LIST_NODES = _Presence(request(Type.LIST, PROTOCOL), packed(Type.PRESENT), name="list nodes")
FIRST_STOP = _Presence(request(Type.DRIVE, 0, 0) + LIST_NODES.request, LIST_NODES.prefix, name="stop")
"""It needs no address, but is heeded only by our watchdog."""
LOCKSTEP = _Lockstep(request(Type.LOCKSTEP), packed(Type.LOCKSTEP), name="lockstep")


def describe(node: int) -> Query:
    asking = request(Type.DESCRIBE, node, PROTOCOL)
    return Query(asking, packed(Type.DESCRIPTION), name="describe", size=DESCRIPTION_BYTES)


@dataclass(frozen=True)
class Word:
    """A variable that is read. Outside `low` to `high` the reply counts as damaged."""

    address: int
    low: int
    high: int
    full_scale: int | None = None
    """Readings are held between 0 and this."""


def exactly(address: int, *values: int) -> list[Word]:
    return [Word(address + k, value, value) for k, value in enumerate(values)]


@dataclass(frozen=True)
class Get(Query):
    """Reads all the words from the first to the last one wanted. `prefix` is the reply up to its values."""

    words: tuple[Word, ...] = ()
    first: int = 0

    def starts(self, line: bytes) -> bool:
        return line.startswith(self.prefix)

    def parse(self, line: bytes) -> Values | None:
        if not self.starts(line) or len(line) != self.size:
            return None
        span, values = signed(line[len(self.prefix) :]), []
        for word in self.words:
            if not word.low <= (value := span[word.address - self.first]) <= word.high:
                return None
            values.append(value if word.full_scale is None else max(0, min(word.full_scale, value)))
        return tuple(values)

    def as_stop(self) -> Stop:
        """For one whose words each allow only one value."""
        wanted = {word.address - self.first: re.escape(packed(word.low)) for word in self.words}
        values = b"".join(wanted.get(k, b"..") for k in range(max(wanted) + 1))
        return Stop(self.request, b"(?s)" + re.escape(self.prefix) + values)


def get(robot: Description, name: str, words: list[Word], after: bytes = b"") -> Get:
    """The robot answers in order, so the reply also shows that it has dealt with the messages in `after`."""
    first = min(word.address for word in words)
    count = max(word.address for word in words) + 1 - first
    if (size := 2 + 2 * count) > MOST_PAYLOAD_BYTES or first + count > min(robot.variable_words, 0x1000):
        raise KheperaError(f"the robot's description puts its variables for `{name}` out of reach.")
    prefix, asking = packed(size, robot.node, Type.VALUES, first), request(Type.GET, robot.node, first, count)
    return Get(after + asking, prefix, name=name, size=HEADER.size + size, words=tuple(words), first=first)

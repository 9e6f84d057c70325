"""A request, and the shape of the only reply that answers it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

Values = tuple[int, ...]

_NUMBERS = re.compile(rb"(?:,-?\d{1,10})*")


@dataclass(frozen=True)
class Command:
    """A request to a robot, and the shape of its reply.

    For replies of another shape, override `starts`, `parse`, `longest` and `shortest`.
    """

    request: bytes
    """With its line end."""
    prefix: bytes
    """What the reply starts with, such as `n` or `t,2,q`."""
    count: int | None = 0
    """How many numbers follow the prefix. None stands for free text, which comes back as its bytes."""
    low: int = -(2**15)
    high: int = 2**15 - 1
    unused: int = 0
    """So many more numbers follow, such as floor sensors or a timestamp. They are dropped."""
    binary: bool = False
    """After the prefix come `count` bytes, and no line end."""
    separator: bytes = b","
    """The byte before each number."""
    wait_s: float = 0.0
    """How long the robot may take before it answers, as for a camera's next frame. Other requests wait behind it."""

    def starts(self, line: bytes) -> bool:
        return line.startswith(self.prefix) and (self.binary or line[len(self.prefix) :][:1] in (b"", self.separator))

    def parse(self, line: bytes) -> Values | None:
        """The reply's numbers, or None unless its prefix, count and range are all right."""
        if not self.starts(line):
            return None
        rest = line[len(self.prefix) :]
        if self.binary:
            return tuple(rest) if len(rest) == self.count else None
        if self.count is None:
            return tuple(rest[1:])
        rest = rest.replace(self.separator, b",")
        if rest.count(b",") != self.count + self.unused or not _NUMBERS.fullmatch(rest):
            return None
        values = tuple(map(int, rest.split(b",")[1 : self.count + 1]))
        return values if not values or self.low <= min(values) <= max(values) <= self.high else None

    @cached_property
    def longest(self) -> int:
        """Bytes on the wire for the request and its longest reply."""
        if self.binary:
            return self.shortest
        digits = max(len(str(self.low)), len(str(self.high)))
        numbers = 100 if self.count is None else self.count * (1 + digits) + 8 * self.unused
        return len(self.request) + len(self.prefix) + numbers + 2

    @property
    def shortest(self) -> int:
        numbers = (self.count or 0) + self.unused
        return len(self.request) + len(self.prefix) + (numbers if self.binary else 2 * numbers + 2)

    def __str__(self) -> str:
        return self.request.decode("ascii", "backslashreplace").strip("\0\r\n")


class Stop(NamedTuple):
    request: bytes
    confirmation: bytes
    """A regular expression, searched for in what the robot has sent since the request."""

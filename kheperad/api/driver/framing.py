"""Cuts a stream of bytes into lines, in bounded memory."""

import re
from typing import Protocol

from kheperad.api.errors import KheperaError

MAX_LINE_BYTES = 4096
_END = re.compile(rb"[\r\n]")


class OutOfStep(KheperaError):
    """There is no telling where the next reply starts. Nothing more is read until the port is opened anew."""


class Framing(Protocol):
    def feed(self, data: bytes) -> list[bytes]:
        """The replies that these bytes complete."""


class LineSplitter:
    """CR, LF and CRLF all end a line. Blank lines are skipped, and an endless one is cut.

    A line that starts with `header` is binary: it is `size` bytes long, whatever they are.
    """

    def __init__(self, header: bytes | None = None, size: int = 0) -> None:
        self._header, self._size = header, size
        self._partial = b""

    def feed(self, data: bytes) -> list[bytes]:
        lines: list[bytes] = []
        data, start = self._partial + data, 0
        while True:
            if self._header and data.startswith(self._header, start):
                end = after = start + self._size
            else:
                end = found.start() if (found := _END.search(data, start)) else len(data)
                after = end + 1
            if after > len(data):
                self._partial = data[start : start + MAX_LINE_BYTES]
                return lines
            if end > start:
                lines.append(data[start:end][:MAX_LINE_BYTES])
            start = after

"""Cuts a stream of bytes into lines, in bounded memory."""

MAX_LINE_BYTES = 4096


class Lines:
    """CR, LF and CRLF all end a line. Blank lines are skipped, and an endless one is cut."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[bytes]:
        *whole, partial = (self._partial + data).replace(b"\r", b"\n").split(b"\n")
        self._partial = partial[:MAX_LINE_BYTES]
        return [line[:MAX_LINE_BYTES] for line in whole if line]

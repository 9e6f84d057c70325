"""Aseba's messages: a length, a source and a type, then the payload, in little-endian 16-bit words.

They have no start mark and no checksum. So the stream is trusted only for as long as each header makes sense.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from kheperad.api.driver import OutOfStep

PROTOCOL = 5
HEADER = struct.Struct("<3H")
MOST_PAYLOAD_BYTES = 1024
MOST_DESCRIPTION_BYTES = 2**16
FIRST_SYSTEM_TYPE = 0x8000
"""Lower types are the events of a program."""
LAST_REPLY_TYPE = 0x900F


class Type(IntEnum):
    DESCRIPTION = 0x9000
    VARIABLE = 0x9001
    EVENT = 0x9002
    FUNCTION = 0x9003
    VALUES = 0x9005
    STATE = 0x900A
    PRESENT = 0x900C
    BYTECODE = 0xA001
    RUN = 0xA003
    STOP = 0xA006
    GET = 0xA00B
    SET = 0xA00C
    DESCRIBE = 0xA010
    LIST = 0xA011
    # Our own events. Other programs number theirs from 0.
    DRIVE = 0x4B00
    LEDS = 0x4B01
    LOCKSTEP = 0x4B02


class Message(NamedTuple):
    source: int
    type: int
    payload: bytes

    def __bytes__(self) -> bytes:
        return HEADER.pack(len(self.payload), self.source, self.type) + self.payload


def packed(*words: int) -> bytes:
    """Signed or not."""
    return struct.pack(f"<{len(words)}H", *[word & 0xFFFF for word in words])


def signed(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 2}h", data)


def request(type: Type, *words: int) -> bytes:
    return bytes(Message(0, type, packed(*words)))


def messages(data: bytes) -> Iterator[Message]:
    """Of bytes that `Splitter` has cut."""
    start = 0
    while start + HEADER.size <= len(data):
        size, source, type = HEADER.unpack_from(data, start)
        start += HEADER.size + size
        yield Message(source, type, data[start - size : start])


class Splitter:
    """Gives the messages that can answer a request, each with its header. A description's many come as one reply."""

    def __init__(self) -> None:
        self._partial = b""
        self._node: int | None = None
        self._description, self._parts_due = bytearray(), 0

    def feed(self, data: bytes) -> list[bytes]:
        replies: list[bytes] = []
        data, start = self._partial + data, 0
        while start + HEADER.size <= len(data):
            size, source, type = HEADER.unpack_from(data, start)
            self._check(size, source, type)
            if (end := start + HEADER.size + size) > len(data):
                break
            if reply := self._reply(type, data[start:end]):
                replies.append(reply)
            start = end
        self._partial = data[start:]
        return replies

    def _check(self, size: int, source: int, type: int) -> None:
        if type == Type.PRESENT and size == 2 and self._node not in (None, source):
            raise OutOfStep(f"two robots answer, {self._node} and {source}. Give each a line or a dongle of its own.")
        is_known = Type.DESCRIPTION <= type <= LAST_REPLY_TYPE or (type < FIRST_SYSTEM_TYPE and size % 2 == 0)
        if not is_known or size > MOST_PAYLOAD_BYTES or self._node not in (None, source):
            raise OutOfStep("bytes were lost or added on the line, or the robot is no Thymio.")
        self._node = source

    def _reply(self, type: int, message: bytes) -> bytes | None:
        if type == Type.DESCRIPTION:  # it ends with how many variables, events and functions follow
            self._description, self._parts_due = bytearray(), 1 + sum(struct.unpack("<3H", message[-6:]))
        if self._parts_due and Type.DESCRIPTION <= type <= Type.FUNCTION:
            self._description += message
            self._parts_due -= 1
            if len(self._description) > MOST_DESCRIPTION_BYTES:
                raise OutOfStep(f"the robot's description is over {MOST_DESCRIPTION_BYTES // 1024} KiB long.")
            return None if self._parts_due else bytes(self._description)
        return message if type in (Type.VALUES, Type.PRESENT, Type.LOCKSTEP) else None

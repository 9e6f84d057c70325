"""What the loop and its workers say to each other: MessagePack, each message after its length."""

import struct
from typing import Any

import msgspec
from msgspec import Struct

from kheperad.api import Needs, Reading, Robot, Source, Wheels

LENGTH = struct.Struct("<I")


class Build(Struct, frozen=True, tag=True, array_like=True):
    slot: str
    source: Source
    robot: Robot
    seed: int
    calibrated: bool = False


class Restart(Struct, frozen=True, tag=True, array_like=True):
    """Build the slot's controller afresh."""

    slot: str
    seed: int


class Think(Struct, frozen=True, tag=True, array_like=True):
    slot: str
    reading: Reading
    telemetry: bool = False
    snapshot: bool = False


Job = Build | Restart | Think


class Reply(Struct, array_like=True):
    wheels: Wheels = (0.0, 0.0)
    telemetry: dict[str, Any] = {}
    snapshot: bytes | None = None
    """The state before the step."""
    needs: Needs = Needs()
    warnings: list[str] = []
    top_speed_mm_s: float | None = None
    """Of the experiment that the controller comes from."""
    error: str | None = None
    traceback: str = ""


def pack(message: Job | Reply) -> bytes:
    body = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(body)) + body

"""How K-Team's robots word requests, refusals and banners."""

import re

from kheperad.api.driver import Command

_REFUSAL = re.compile(rb"z,|\$$|.*Command not found")
_BANNER = re.compile(rb"ROM of minirobot|Serial Communication Protocol|WELCOME to the SerCom")


def command(
    text: str, count: int | None = 0, low: int = 0, high: int = 0, unused: int = 0, wait_s: float = 0.0
) -> Command:
    """A request whose reply repeats its letter, or its turret and letter, in lower case."""
    fields = text.lower().split(",")
    prefix = ",".join(fields[:3]) if fields[0] == "t" else fields[0]
    return Command(f"{text}\n".encode(), prefix.encode(), count, low, high, unused, wait_s=wait_s)


def is_refusal(line: bytes) -> bool:
    return _REFUSAL.match(line) is not None


def is_banner(line: bytes) -> bool:
    return _BANNER.search(line) is not None

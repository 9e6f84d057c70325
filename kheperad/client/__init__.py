"""Talks to a daemon through its control socket.

with Client() as robot:
    robot.load(read_source("genome.bin"), start=True)
"""

from typing import TYPE_CHECKING

from kheperad.api import Source
from kheperad.api.registry import read_source
from kheperad.client.blocking import Client
from kheperad.rpc.messages import Evaluation, Frame, Refused, State, Status

if TYPE_CHECKING:
    from kheperad.client.awaiting import AsyncClient

__all__ = [
    "AsyncClient",
    "Client",
    "Evaluation",
    "Frame",
    "Refused",
    "Source",
    "State",
    "Status",
    "read_source",
]


def __getattr__(name: str) -> object:
    """asyncio is slow to import, and `kheperactl` does without it."""
    if name != "AsyncClient":
        raise AttributeError(name)
    from kheperad.client.awaiting import AsyncClient

    return AsyncClient

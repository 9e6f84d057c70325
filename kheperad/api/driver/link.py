"""What the daemon and a driver's greeting ask a robot through."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING, Protocol

from kheperad.api.driver.command import Command, Values
from kheperad.api.errors import KheperaError

if TYPE_CHECKING:
    import asyncio

    from kheperad.api.driver.base import Driver

ERROR_KINDS = ("timeout", "malformed", "refused", "unexpected", "implausible", "reboot", "lost")


class LinkLost(KheperaError):
    """The port closed, or the robot rebooted or stopped answering."""


class Priority(IntEnum):
    STOP = 0
    TICK = 1
    SPARE = 2


class Link(Protocol):
    """Shares one line among all requests. It outlasts each opening of the port."""

    transport: asyncio.Transport | None
    round_trip_s: float
    """Allowed for each reply, on top of its bytes' time and the driver's slack."""
    unconfirmed: int
    """Overlapped requests since the last one that was answered."""
    rebooted: bool
    """Set it to have the daemon stop the robot and greet it afresh."""
    out_of_step: str
    """Why nothing more is read until the port is opened anew, if so."""
    refusals: int
    last_byte: float
    """When one last came, on the event loop's clock."""
    bytes_sent: int
    bytes_received: int

    def ask(
        self,
        command: Command,
        priority: Priority = ...,
        deadline: float = ...,
        may_write: Callable[[], bool] | None = None,
        overlap: bool = False,
        pipelined: bool = False,
    ) -> asyncio.Future[Values | None]:
        """The reply's numbers, or None if it was lost or damaged, or could not be asked by `deadline`.

        `may_write` has the last word, just before the bytes leave. Cancelling the future withdraws a
        request that has not gone out yet. With `overlap`, on a robot that allows it, the future is done
        once the bytes are written, the next request follows at once, and `unconfirmed` tells of the reply.
        With `pipelined`, on such a robot, it goes out although earlier requests still wait for their replies.
        """

    async def insist(self, command: Command) -> Values | None:
        """`ask`, a few times if need be."""

    def stop(self, command: Command) -> asyncio.Future[Values | None]:
        """Ask for a stop ahead of everything."""

    def adopt(self, driver: Driver) -> None:
        """The robot turned out to be this one."""

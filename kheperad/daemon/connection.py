"""Opens the port, greets the robot, and gets a stop through to it."""

import asyncio
from collections.abc import Awaitable, Callable

from kheperad.daemon.config import Config
from kheperad.daemon.lease import Lease
from kheperad.errors import KheperaError
from kheperad.link.handshake import TRIES, greet, stop_and_drain
from kheperad.link.scheduler import LinkLost, Scheduler
from kheperad.protocol.readings import Readings

OpenPort = Callable[[asyncio.Protocol], Awaitable[int]]
FAILURES_PER_OPEN = 4
"""A TCP peer can vanish without a word, so a silent port is reopened now and then."""


class Connection:
    def __init__(self, config: Config, open_port: OpenPort, lease: Lease, count_error: Callable[[str], None]) -> None:
        self._config, self._open_port, self._lease = config, open_port, lease
        self._failures = 0
        self.line = config.line()
        self.readings = Readings(self.line)
        self.scheduler = Scheduler(self.line.model, self.line.baud, config.slack_s, self._count)
        self._count_error, self._probing = count_error, False

    def _count(self, kind: str) -> None:
        if not self._probing:  # a robot that lacks what it is asked about has made no error
            self._count_error(kind)

    async def establish(self) -> None:
        if self._failures % FAILURES_PER_OPEN == FAILURES_PER_OPEN - 1:
            self.close()
            await asyncio.sleep(0.05)  # for the guardian to let go
        self._failures += 1
        if self.scheduler.transport is None:
            self._lease.guard(None)
            self._lease.guard(await self._open_port(self.scheduler), self.line.model.stop.request)
        try:
            await self._greet()
        except KheperaError as error:
            raise LinkLost(f"{self._config.port}: {error}") from error
        self._failures = 0

    async def _greet(self) -> None:
        heard = self.scheduler.bytes_received
        if not await stop_and_drain(self.scheduler, self.line.model.stop):
            what = "no reply" if self.scheduler.bytes_received == heard else "unreadable replies"
            raise LinkLost(
                f"{what} at {self.line.baud} baud. Check the robot's power, cable and mode jumpers, "
                "or let `kheperactl doctor` find its baud rate."
            )
        self._lease.release()
        self._probing = True
        try:
            self.line = await greet(self.scheduler, self._config.line(), self._config.camera == "auto")
        finally:
            self._probing = False
        self.readings = Readings(self.line, self.readings.calibration)

    @property
    def trouble(self) -> str | None:
        if self.scheduler.transport is None:
            return "the port closed."
        return "the robot rebooted." if self.scheduler.rebooted else None

    def lost(self, cause: str) -> LinkLost:
        return LinkLost(f"{self._config.port}: {self.trouble or cause}")

    async def stop(self) -> None:
        """Returns once the robot has confirmed."""
        for _ in range(TRIES):
            if await self.scheduler.stop(self.line.model.stop) is not None:
                self._lease.release()
                return
        raise self.lost("the robot does not confirm a stop.")

    def close(self) -> None:
        self._lease.guard(None)
        if self.scheduler.transport is not None:
            self.scheduler.transport.abort()

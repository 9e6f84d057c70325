"""Opens the port, greets the robot, and gets a stop through to it."""

import asyncio
import re
from collections.abc import Callable

from kheperad.api.errors import KheperaError
from kheperad.daemon.config import Config
from kheperad.daemon.safety.guardian import Duty, Stop
from kheperad.daemon.safety.lease import Lease
from kheperad.link.ports import Port
from kheperad.robots.kteam.command import Command
from kheperad.robots.kteam.handshake import TRIES, greet, is_in_lockstep, stop_and_drain
from kheperad.robots.kteam.scheduler import LinkLost, Scheduler
from kheperad.robots.readings import Readings

FAILURES_PER_OPEN = 4
"""A TCP peer can vanish without a word, so a silent port is reopened now and then."""
NOT_IN_LOCKSTEP = (
    "--free-run is only for a virtual robot in lockstep. This one moves in real time, so every duration and fitness "
    "would be wrong. Leave --free-run out, or start khepera-sim with --lockstep."
)


def _as_data(stop: Command) -> Stop:
    """The leading line end closes any half-sent command."""
    return Stop(b"\n" + stop.request, rb"(?m)^" + re.escape(stop.prefix) + rb"\r?\n")


class Connection:
    def __init__(
        self, config: Config, port: Port, lease: Lease, count_error: Callable[[str], None], lockstep_only: bool
    ) -> None:
        self._config, self.port, self.lease, self._lockstep_only = config, port, lease, lockstep_only
        self.has_confirmed = False
        """Whether a robot has ever confirmed a stop on this connection."""
        self.stop_wanted = False
        """A person has asked for a stop that could not be sent, so not even a holder of the port may prevent it."""
        self._failures = 0
        self.line = config.line()
        self.readings = Readings(self.line)
        self.scheduler = Scheduler(self.line.model, self.line.baud, config.slack_s, self._count)
        self._count_error, self._probing = count_error, False

    def _count(self, kind: str) -> None:
        if not self._probing:  # a robot that lacks what it is asked about has made no error
            self._count_error(kind)

    async def establish(self) -> None:
        if self._failures % FAILURES_PER_OPEN == FAILURES_PER_OPEN - 1 and not self._must_keep_port:
            self.close()
            await asyncio.sleep(0.05)  # for the guardian to let go
        self._failures += 1
        if self.scheduler.transport is None:
            await self._open()
        try:
            await self._greet()
        except KheperaError as error:
            raise LinkLost(f"{self.port.name}: {error}") from error
        self._failures = 0

    @property
    def _must_keep_port(self) -> bool:
        """Another program could lock a device in the moment that it is closed."""
        return self.lease.armed and self.port.route is not None and self.port.route.address is None

    async def _open(self) -> None:
        inherited = await self.port.borrow()
        self._guard(None)
        if inherited:
            self.lease.arm()
            self.port.relieve()
        self._guard(await self.port.open(self.scheduler, despite_holder=self.lease.armed or self.stop_wanted))

    def _guard(self, descriptor: int | None) -> None:
        if self.port.route:
            self.lease.guard(Duty(self.port.route, _as_data(self.line.model.stop)), descriptor)

    async def _greet(self) -> None:
        self.port.restore()
        heard = self.scheduler.bytes_received
        if not await stop_and_drain(self.scheduler, self.line.model.stop):
            what = "no reply" if self.scheduler.bytes_received == heard else "unreadable replies"
            raise LinkLost(
                f"{what} at {self.line.baud} baud. Check the robot's power, cable and mode jumpers, "
                "or let `kheperactl doctor` find its baud rate."
            )
        self.lease.release()
        self.stop_wanted, self.has_confirmed = False, True
        if self.port.holder:
            self.close()
            raise LinkLost(f"held by {self.port.holder}. Close that program.")
        self._probing = True
        try:
            self.line = await greet(self.scheduler, self._config.line(), self._config.camera == "auto")
            if self._lockstep_only and not await is_in_lockstep(self.scheduler):
                raise LinkLost(NOT_IN_LOCKSTEP)
        finally:
            self._probing = False
        self.readings = Readings(self.line, self.readings.calibration)

    @property
    def trouble(self) -> str | None:
        if self.scheduler.transport is None:
            return "the port closed."
        return "the robot rebooted." if self.scheduler.rebooted else None

    def lost(self, cause: str) -> LinkLost:
        return LinkLost(f"{self.port.name}: {self.trouble or cause}")

    async def stop(self) -> None:
        """Returns once the robot has confirmed."""
        for _ in range(TRIES):
            self.port.restore()
            if await self.scheduler.stop(self.line.model.stop) is not None:
                self.lease.release()
                return
        raise self.lost("the robot does not confirm a stop.")

    def close(self) -> None:
        self._guard(None)
        if self.scheduler.transport is not None:
            self.scheduler.transport.abort()

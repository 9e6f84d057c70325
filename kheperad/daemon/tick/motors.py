"""The last part of a tick: caps the wheel speeds, and sends them for as long as the lease holds."""

import asyncio
from typing import NamedTuple

import structlog

from kheperad.api import Robot, Wheels
from kheperad.daemon.connection import Connection
from kheperad.daemon.faults import Fault
from kheperad.daemon.safety.lease import Lease

LAPSED = "the loop stalled, so the guardian stopped the robot. Check the host's load."

log = structlog.get_logger()


class Written(NamedTuple):
    command_mm_s: Wheels
    capped: bool
    time: float


class Motors:
    def __init__(self, connection: Connection, lease: Lease) -> None:
        self._connection, self._lease = connection, lease
        self._clock = asyncio.get_running_loop().time
        self._command, self._sent = (0, 0), 0.0
        self.cap_notice = ""
        """Says that the speed cap has acted since the motors were last started."""

    @property
    def turning(self) -> bool:
        return self._command != (0, 0)

    def begin(self) -> None:
        self.cap_notice = ""

    async def stop(self) -> None:
        self._command = (0, 0)
        await self._connection.stop()

    async def write(self, robot: Robot, name: str | None, wheels: Wheels | None, overlap: bool) -> Written:
        """With no `wheels` it repeats the last command. With `overlap` the reply is left for the next tick to check."""
        connection, capped = self._connection, False
        if wheels is not None:
            allowed = self._capped(robot, name, wheels)
            self._command, capped = robot.units(allowed), allowed != wheels
        left, right = self._command
        command = connection.driver.drive(left, right)
        reply = await connection.link.ask(command, may_write=self._may_drive, overlap=overlap, pipelined=overlap)
        if self._lease.lapsed and self.turning:
            raise Fault(LAPSED, cause="guardian")
        connection.expect("the motors", reply is not None and not (overlap and connection.link.unconfirmed > 1))
        return Written((left * robot.speed_unit_mm_s, right * robot.speed_unit_mm_s), capped, self._sent)

    def _may_drive(self) -> bool:
        self._sent = self._clock()
        return not (self.turning and (self._lease.lapsed or self._connection.trouble))

    def _capped(self, robot: Robot, name: str | None, asked: Wheels) -> Wheels:
        """A robot's own limit is no cap: it holds each wheel by itself, as in the simulator."""
        is_capped = robot.max_speed_mm_s < self._connection.driver.robot.max_speed_mm_s
        wheels = robot.capped(asked) if is_capped else asked
        if wheels != asked and not self.cap_notice:
            self.cap_notice = (
                f"{name} asked for {max(map(abs, asked)):g} mm/s, and was slowed to the cap of "
                f"{robot.max_speed_mm_s:g} mm/s. --max-speed changes the cap."
            )
            log.warning("speed capped", reason=self.cap_notice)
        return wheels

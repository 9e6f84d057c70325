"""Opens the port, greets the robot, and gets a stop through to it."""

import asyncio
from collections import Counter
from collections.abc import Callable

from kheperad.api.driver import Driver, LinkLost
from kheperad.api.errors import KheperaError, blaming
from kheperad.daemon.config import Config
from kheperad.daemon.safety.guardian import Duty
from kheperad.daemon.safety.lease import Lease
from kheperad.link.handshake import (
    LATE_S,
    LONGEST_ROUND_TRIP_S,
    is_in_lockstep,
    round_trips_s,
    stop_and_drain,
    with_round_trip,
)
from kheperad.link.ports import Port
from kheperad.link.scheduler import Scheduler
from kheperad.robots.readings import Readings

STOP_TRIES = 3
MISSES = 3
ROUND_TRIPS = 5
FAILURES_PER_OPEN = 4
"""A TCP peer can vanish without a word, so a silent port is reopened now and then."""
NOT_IN_LOCKSTEP = (
    "--free-run is only for a virtual robot in lockstep. This one moves in real time, so every duration and fitness "
    "would be wrong. Leave --free-run out, or start khepera-sim with --lockstep."
)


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
        self._misses: Counter[str] = Counter()
        self._descriptor: int | None = None
        self.driver = config.driver()
        self.readings = Readings(self.driver.robot)
        self.link = Scheduler(self.driver, self._count)
        self._count_error, self._probing = count_error, False

    def _count(self, kind: str) -> None:
        if not self._probing:  # a robot that lacks what it is asked about has made no error
            self._count_error(kind)

    async def establish(self) -> None:
        is_stale = self._failures % FAILURES_PER_OPEN == FAILURES_PER_OPEN - 1 and not self._must_keep_port
        if is_stale or (self.driver.loses_step and self._descriptor is not None):
            self.close()
            await asyncio.sleep(0.05)  # for the guardian to let go
        self._failures += 1
        if self.link.transport is None:
            await self._open()
        try:
            await self._greet()
        except KheperaError as error:
            raise LinkLost(f"{self.port.name}: {self.link.out_of_step or error}") from error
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
        self._guard(await self.port.open(self.link, despite_holder=self.lease.armed or self.stop_wanted))

    def _guard(self, descriptor: int | None) -> None:
        self._descriptor = descriptor
        if self.port.route:
            self.lease.guard(Duty(self.port.route, *self.driver.stop_as_data), descriptor)

    async def _greet(self) -> None:
        self.port.restore()
        heard = self.link.bytes_received
        if not await stop_and_drain(self.link, self.driver):
            is_silent = self.link.bytes_received == heard
            raise LinkLost(
                f"{'no reply' if is_silent else 'unreadable replies'} at {self.driver.baud} baud. "
                "Check the robot's power, cable and mode jumpers, or let `kheperactl doctor` find its baud rate."
                + ("" if is_silent else f" A reply must also come within {LONGEST_ROUND_TRIP_S * 1e3:g} ms.")
            )
        self.lease.release()
        self.stop_wanted, self.has_confirmed = False, True
        if self.port.holder:
            self.close()
            raise LinkLost(f"held by {self.port.holder}. Close that program.")
        self._probing = True
        try:
            with blaming():
                found = await self._config.driver().greet(self.link)
            self._adopt(found)
            if self._lockstep_only and not await is_in_lockstep(self.link, found):
                raise LinkLost(NOT_IN_LOCKSTEP)
            if not self._lockstep_only:
                await self._measure()
            self.link.round_trip_s = self.driver.round_trip_s
        finally:
            self._probing = False
        self.readings = Readings(self.driver.robot, self.readings.calibration)
        self._misses.clear()

    async def _measure(self) -> None:
        samples_s = await round_trips_s(self.link, self.driver, ROUND_TRIPS)
        if samples_s and min(samples_s) > LATE_S:  # they may all have been late
            samples_s += await round_trips_s(self.link, self.driver, ROUND_TRIPS)
        if not samples_s:
            raise LinkLost(self.trouble or "the robot has stopped answering.")
        self.driver = with_round_trip(self.driver, samples_s)

    def _adopt(self, found: Driver) -> None:
        before, self.driver = self.driver, found
        self.link.adopt(found)
        if found.stop_as_data != before.stop_as_data and self.link.transport:
            self._guard(self._descriptor)

    @property
    def trouble(self) -> str | None:
        if self.link.out_of_step:
            return self.link.out_of_step
        if self.link.transport is None:
            return "the port closed."
        return "the robot rebooted." if self.link.rebooted else None

    def lost(self, cause: str) -> LinkLost:
        return LinkLost(f"{self.port.name}: {self.trouble or cause}")

    def expect(self, what: str, came: bool) -> None:
        """Once a tick for each thing that should have come. Raises when the link counts as lost."""
        self._misses[what] = 0 if came else self._misses[what] + 1
        if self._misses[what] >= MISSES or self.trouble:
            raise self.lost(f"no good reply from {what} in {MISSES} ticks in a row.")

    async def stop(self) -> None:
        """Returns once the robot has confirmed."""
        for _ in range(STOP_TRIES):
            self.port.restore()
            if await self.link.stop(self.driver.stop) is not None:
                self.lease.release()
                return
        raise self.lost("the robot does not confirm a stop.")

    def close(self) -> None:
        self._guard(None)
        if self.link.transport is not None:
            self.link.transport.abort()

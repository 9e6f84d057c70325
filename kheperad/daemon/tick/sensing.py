"""The first part of a tick: asks for the sensors, and keeps what has come since the last frame."""

import asyncio
from collections.abc import Sequence

from kheperad.api import Sensor, Wheels
from kheperad.api.driver import Command, Plan, Read, Values
from kheperad.api.driver.plan import commands_of
from kheperad.daemon.connection import Connection
from kheperad.daemon.safety.contact import Contact
from kheperad.daemon.tick.spare import SpareReads
from kheperad.daemon.tick.ticker import Ticker

LONGEST_GAP_S = 0.5
"""Speeds that were read longer apart than this have had a rest between them."""


class Sensing:
    def __init__(self, connection: Connection, ticker: Ticker, sparing: bool) -> None:
        """With `sparing` the speeds are not read in every tick, so the clock tells how long they have held."""
        self._connection, self._ticker, self._sparing = connection, ticker, sparing
        self._clock = asyncio.get_running_loop().time
        self._spare = SpareReads(self._store)
        self._asked: dict[Command, asyncio.Future[Values | None]] = {}
        self._collected: set[Command] = set()
        self._ahead: list[tuple[Read, asyncio.Future[Values | None]]] = []
        self._speeds_read = self._clock()
        self.sensors: dict[Sensor, Values] = {}
        self.speeds_mm_s: Wheels | None = None
        self.last_reading: float | None = None
        self.connected()

    def connected(self) -> None:
        self._contact = Contact(self._connection.driver.robot)

    def ask(self, reads: Sequence[Read], pipelined: bool) -> None:
        """All at once, so that each goes out the moment the one before is answered, or sooner if `pipelined`."""
        link = self._connection.link
        if not reads:
            self._ticker.start()
        self._asked = {
            command: link.ask(command, may_write=None if index else self._ticker.start, pipelined=pipelined)
            for index, command in enumerate(commands_of(reads))
        }
        self._collected, self.speeds_mm_s = set(), None

    def ask_ahead(self, reads: Sequence[Read], pipelined: bool) -> None:
        self._ahead = [(read, self._connection.link.ask(read.command, pipelined=pipelined)) for read in reads]

    async def collect_ahead(self) -> bool:
        """What the last tick asked for ahead. Whether all of it came that the controller needs."""
        whole = True
        for read, reply in self._ahead:
            values = await reply
            self._connection.expect(f"`{read.command}`", values is not None)
            if values is not None:
                self._store(read, values)
            whole &= values is not None or read.sensor == "proximity"
        self._ahead = []
        return whole

    def withdraw_ahead(self) -> None:
        for _, reply in self._ahead:
            reply.cancel()
        self._ahead = []

    async def collect(self, reads: Sequence[Read]) -> bool:
        """Whether all of them came."""
        whole = True
        for read in reads:
            values = await self._asked[read.command]
            if read.command not in self._collected:
                self._collected.add(read.command)
                self._connection.expect(f"`{read.command}`", values is not None)
            if values is None:
                whole = False
            else:
                self._store(read, values)
        if self.speeds_mm_s is None and "speeds" in self.sensors:
            self.speeds_mm_s = self._speeds()
        return whole

    def withdraw(self) -> None:
        for reply in self._asked.values():
            reply.cancel()
        self.withdraw_ahead()

    def ask_for_watchers(self, plan: Plan) -> None:
        next_deadline = self._ticker.deadline + self._ticker.period_s
        self._spare.ask(self._connection.link, self._connection.driver, plan, next_deadline)

    def take(self) -> dict[Sensor, Values]:
        sensors, self.sensors = self.sensors, {}
        return sensors

    def _speeds(self) -> Wheels:
        (left, right), unit = self.sensors["speeds"], self._connection.driver.robot.speed_unit_mm_s
        before, self._speeds_read = self._speeds_read, self._clock()
        for_s = min(self._speeds_read - before, LONGEST_GAP_S) if self._sparing else self._ticker.period_s
        return self._contact.believed((left * unit, right * unit), for_s)

    def _store(self, read: Read, values: Values) -> None:
        self.last_reading = self._clock()
        self.sensors[read.sensor] = self._connection.readings.store(read, values, self.last_reading)
        if read.sensor == "proximity":
            self._contact.see(self.sensors["proximity"])

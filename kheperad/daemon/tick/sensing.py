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


class Sensing:
    def __init__(self, connection: Connection, ticker: Ticker) -> None:
        self._connection, self._ticker = connection, ticker
        self._clock = asyncio.get_running_loop().time
        self._spare = SpareReads(self._store)
        self._asked: dict[Command, asyncio.Future[Values | None]] = {}
        self._collected: set[Command] = set()
        self.sensors: dict[Sensor, Values] = {}
        self.speeds_mm_s: Wheels | None = None
        self.last_reading: float | None = None
        self.connected()

    def connected(self) -> None:
        driver = self._connection.driver
        self._contact = None if driver.measures_speeds else Contact(driver.described(self._ticker.period_s))

    def ask(self, reads: Sequence[Read]) -> None:
        """All at once, so that each goes out the moment the one before is answered."""
        if not reads:
            self._ticker.start()
        self._asked = {
            command: self._connection.link.ask(command, may_write=None if index else self._ticker.start)
            for index, command in enumerate(commands_of(reads))
        }
        self._collected, self.speeds_mm_s = set(), None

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
        if self.speeds_mm_s is None and all(name in self.sensors for name in self._connection.driver.motion_sensors):
            self.speeds_mm_s = self._speeds()
        return whole

    def withdraw(self) -> None:
        for reply in self._asked.values():
            reply.cancel()

    def ask_for_watchers(self, plan: Plan) -> None:
        next_deadline = self._ticker.deadline + self._ticker.period_s
        self._spare.ask(self._connection.link, self._connection.driver, plan, next_deadline)

    def take(self) -> dict[Sensor, Values]:
        sensors, self.sensors = self.sensors, {}
        return sensors

    def _speeds(self) -> Wheels:
        (left, right), unit = self.sensors["speeds"], self._connection.driver.robot.speed_unit_mm_s
        told = left * unit, right * unit
        return self._contact.speeds(told, self._connection.readings.proximity()) if self._contact else told

    def _store(self, read: Read, values: Values) -> None:
        self.last_reading = self._clock()
        self.sensors[read.sensor] = self._connection.readings.store(read, values, self.last_reading)

"""What the robot has besides wheels and senses: LEDs, a gripper, a battery, and its calibration."""

import asyncio
import math
from collections.abc import Callable

from kheperad.api.driver import Command, Priority, Values
from kheperad.api.driver.plan import RESERVE
from kheperad.daemon.connection import Connection
from kheperad.daemon.states import States
from kheperad.daemon.store import Store
from kheperad.daemon.tick.ticker import Ticker
from kheperad.daemon.transitions import Action
from kheperad.robots.calibration import check_fit
from kheperad.rpc.messages import Calibrate, Frame, Grip, Gripper, Led, Refused

TRIES = 6
BATTERY_EVERY_S = 5.0
RECOVERY = 1.05
"""A low battery has to rise this far above the threshold, since its voltage recovers a little at rest."""


class Devices:
    def __init__(
        self, connection: Connection, states: States, ticker: Ticker, battery_low: float | None, store: Store | None
    ) -> None:
        self._connection, self._states, self._ticker = connection, states, ticker
        self._lit: set[int] = set()
        self._threshold = battery_low
        self._battery_due = self._idle_s = 0.0
        self._battery_task: asyncio.Task[None] | None = None
        self.battery: float | None = None
        self.battery_is_low = False
        self._store = store

    async def _ask(self, command: Command, may_write: Callable[[], bool] | None = None, urgent: bool = True) -> Values:
        """Between two ticks, so that it delays neither.

        A long round trip leaves no such gap. Then it may delay a tick that will still end in time,
        and in the end an `urgent` request goes out whatever it costs.
        """
        driver = self._connection.driver
        for tries_left in reversed(range(TRIES)):
            await self._ticker.quiet()
            if not self._states.connected:
                break
            send_by = self._ticker.due - driver.wire_s([*driver.barriers[:1], command])
            if driver.round_trip_s:
                send_by = self._ticker.due + self._idle_s - driver.wire_s([command])
                send_by = math.inf if urgent and tries_left < TRIES / 2 else send_by
            if (values := await self._connection.link.ask(command, Priority.SPARE, send_by, may_write)) is not None:
                return values
            await self._ticker.next_gap()
        kind = "invalid" if self._states.connected else "disconnected"
        raise Refused(kind, f"the robot did not confirm `{command}`. Check that it has this part.")

    async def led(self, request: Led) -> None:
        lit = self._lit | {request.index} if request.on else self._lit - {request.index}
        await self._ask(self._connection.driver.led(request.index, lit))
        self._lit = lit

    async def gripper(self, request: Gripper) -> Grip:
        if (gripper := self._connection.driver.gripper) is None:
            raise Refused("invalid", f"a {self._connection.driver.title} takes no gripper turret.")
        moves = [] if request.arm is None else [gripper.move_arm(request.arm)]
        moves += [] if request.jaws is None else [gripper.move_jaws(request.jaws == "close")]
        if moves:
            self._states.check(Action.GRIPPER)
        for move in moves:
            await self._ask(move, may_write=lambda: not self._states.estopped)
        reads = gripper.arm, gripper.barrier, gripper.jaws, gripper.resistivity
        arm, barrier, jaws, resistivity = [(await self._ask(read))[0] for read in reads]
        return Grip(arm, jaws, barrier >= gripper.beam_broken, resistivity)

    def frame(self, frame: Frame) -> None:
        now = asyncio.get_running_loop().time()
        self._idle_s = self._ticker.period_s * (1 - RESERVE) - frame.sense_s - frame.think_s - frame.act_s
        if not self._states.connected:
            self.battery, self._battery_due = None, 0.0
        elif self._connection.driver.battery and now >= self._battery_due:
            self._battery_due = now + BATTERY_EVERY_S
            self._battery_task = asyncio.create_task(self.read_battery(urgent=not frame.state.moves))

    async def read_battery(self, urgent: bool = True) -> None:
        if (battery := self._connection.driver.battery) is None:
            return
        try:
            self.battery = battery.level(await self._ask(battery.read, urgent=urgent))
        except Refused:
            return
        threshold = battery.low if self._threshold is None else self._threshold
        self.battery_is_low = self.battery < threshold * (RECOVERY if self.battery_is_low else 1)

    def check_battery(self) -> None:
        if self.battery_is_low:
            raise Refused("battery", "the battery is low. Charge it.")

    async def calibrate(self, request: Calibrate) -> None:
        self._states.check(Action.CALIBRATE)
        check_fit(request.calibration, self._connection.driver.robot)
        self._connection.readings.calibration = request.calibration
        try:
            if self._store:
                await asyncio.to_thread(self._store.keep_calibration, request.calibration)
        except OSError as error:
            raise Refused("storage", f"done, but it will not outlast a restart: {error}") from error

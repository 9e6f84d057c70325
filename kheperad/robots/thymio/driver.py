"""The Thymio II as a driver."""

import re
from collections.abc import Collection, Sequence

from kheperad.api import KheperaError, Needs, Robot, Sensor
from kheperad.api.driver import Body, Command, Driver, Firmware, Link, Plan, Read, Setup, Stop
from kheperad.api.robot import Infrared
from kheperad.robots.thymio.aseba import Splitter
from kheperad.robots.thymio.commands import FIRST_STOP, LIST_NODES, LOCKSTEP, Word, describe, get
from kheperad.robots.thymio.description import FIRMWARE_14, NAME, Description
from kheperad.robots.thymio.firmware import VirtualThymio
from kheperad.robots.thymio.watchdog import LEDS, Watchdog

ROBOT = Robot(
    "thymio",
    bearings_deg=(40.0, 20.0, 0.0, -20.0, -40.0, 170.0, -170.0),
    proximity_max=4500,
    proximity_reach_mm=140,
    speed_unit_mm_s=0.332,
    max_speed_mm_s=166,
    diameter_mm=160,  # the circle about its axle that its curved front lies on
    wheelbase_mm=94,
    ambient_dark=0,
    counter_step_mm=0,
    floor_mm=((72.0, 11.5), (72.0, -11.5)),
    floor_max=1000,
    infrared=Infrared(gain=1.37, reach_mm=199, knee_mm=10_000, beam_mm=83),  # fitted to the playground
)
LED_LEVEL = 32
MOST_SPEED = 1000
"""Twice what it can be told."""


def _sensors(robot: Description) -> dict[Sensor, list[Word]]:
    def infrared(name: str, count: int, full_scale: int) -> list[Word]:
        first = robot.address(name, count)
        return [Word(first + k, -full_scale // 4, 2 * full_scale, full_scale) for k in range(count)]

    return {
        "proximity": infrared("prox.horizontal", len(ROBOT.bearings_deg), ROBOT.proximity_max),
        "floor": infrared("prox.ground.delta", len(ROBOT.floor_mm), ROBOT.floor_max),
        "speeds": [Word(robot.address(f"motor.{side}.speed"), -MOST_SPEED, MOST_SPEED) for side in ("left", "right")],
    }


class Thymio(Driver):
    robot, title = ROBOT, "Thymio II"
    reply_slack_s = 0.06
    pipelines = loses_step = True
    longest_period_s = 0.15
    lockstep_question = LOCKSTEP

    def __init__(self, setup: Setup, found: Description | None = None) -> None:
        """Until a robot is `found` a usual layout stands in. It serves to plan with, and none of it is sent."""
        super().__init__(setup)
        self._found, layout = found, found or FIRMWARE_14
        self._watchdog, sensors = Watchdog(layout), _sensors(layout)
        self.commands = {sensor: get(layout, sensor, words) for sensor, words in sensors.items()}
        together, first = get(layout, "sensors", [word for words in sensors.values() for word in words]), 0
        self._reads = {}
        for sensor, words in sensors.items():
            self._reads[sensor] = Read(sensor, together, part=(first, first := first + len(words)))

    def reads(self, sensor: Sensor, needs: Needs) -> list[Read]:
        if sensor not in self._reads:
            raise KheperaError(f"it needs the sensor `{sensor}`. A Thymio II has only {', '.join(self._reads)}.")
        return [self._reads[sensor]]

    def plan(self, needs: Needs, also: Sequence[Sensor], period_s: float | None) -> Plan:
        """One reply has every sensor, so all of them go into each frame."""
        return super().plan(needs, (*also, *self._reads), period_s)

    def drive(self, left: int, right: int) -> Command:
        return self._watchdog.drive(left, right)

    def led(self, index: int, lit: Collection[int]) -> Command:
        if not 0 <= index < LEDS:
            raise KheperaError(f"a {self.title} has LEDs 0 to {LEDS - 1}, not {index}.")
        return self._watchdog.leds([LED_LEVEL * (led in lit) for led in range(LEDS)])

    @property
    def stop(self) -> Command:
        return self._watchdog.stop if self._found else FIRST_STOP

    @property
    def stop_as_data(self) -> Stop:
        if self._found:
            return self._watchdog.stop.as_stop()
        return Stop(FIRST_STOP.request, re.escape(FIRST_STOP.prefix))

    async def halt(self, link: Link) -> bool:
        link.adopt(Thymio(self.setup))  # it may be another robot than last time
        found = await self._discover(link)
        return found is not None and await link.insist(found._watchdog.halt) is not None

    async def greet(self, link: Link) -> "Thymio":
        if (found := await self._discover(link)) is None:
            raise KheperaError("the robot does not describe itself.")
        await found._watchdog.load(link)
        return found

    async def identify(self, link: Link) -> "Thymio | None":
        """It loads the watchdog too, since a robot that cannot run that is of no use."""
        return await self.greet(link) if await link.insist(LIST_NODES) else None

    async def _discover(self, link: Link) -> "Thymio | None":
        node = await link.insist(LIST_NODES)
        data = await link.insist(describe(node[0])) if node else None
        if (found := Description.decode(bytes(data or ()))) is None:
            return None
        if not found.name.lower().startswith(NAME.lower()):
            raise KheperaError(f"the robot calls itself {found.name!r}, and is no Thymio II.")
        link.adopt(driver := Thymio(self.setup, found))
        return driver

    def framing(self) -> Splitter:
        return Splitter()

    @property
    def barriers(self) -> Sequence[Command]:
        return super().barriers if self._found else (LIST_NODES,)

    def is_banner(self, reply: bytes) -> bool:
        return self._watchdog.is_gone(reply)

    def firmware(self, body: Body) -> Firmware:
        return VirtualThymio(self.robot, body)

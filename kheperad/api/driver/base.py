"""A kind of robot: what it is, and which bytes read its sensors, drive it and stop it."""

import copy
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from kheperad.api import installed
from kheperad.api.controller import Needs, Sensor
from kheperad.api.driver.command import Command, Stop
from kheperad.api.driver.firmware import Body, Firmware
from kheperad.api.driver.framing import Framing, LineSplitter
from kheperad.api.driver.link import Link
from kheperad.api.driver.parts import Battery, GripperCommands, Turret
from kheperad.api.driver.plan import Plan, Read, planned
from kheperad.api.errors import KheperaError, blaming, unknown
from kheperad.api.robot import Robot

TURNAROUND_S = 0.001
"""Reckoned per exchange, for the robot and the adapter. On a line faster than any robot's, less."""


class Setup(Struct, frozen=True):
    """What the user has said about the robot."""

    model: str
    baud: int | None = None
    camera: str | Turret = "none"
    reply_slack_s: float | None = None
    floor_channel: int | None = None
    virtual: bool = False
    """It is simulated, so it has the parts that a real one may lack."""
    pixel_base: int = 0
    """The number that a virtual robot's camera gives its first pixel."""
    variant: str | None = None
    """Which of the driver's `variants` a virtual robot is."""


class Driver:
    """A kind of robot: what it is, and which bytes read it, drive it and stop it.

    A subclass needs `robot`, `commands` and `drive`. With `robot` alone it exists only in the simulator.

    It does no I/O but through the link that `greet` is given. The loop's process loads it, so it must not block.
    """

    robot: Robot
    commands: Mapping[Sensor, Command] = {}
    """How each sensor is read. The daemon needs `proximity` and `speeds`."""
    title: str = ""
    bauds: Sequence[int] = (115200,)
    """The usual rate first."""
    stop_bits = 1
    reply_slack_s = 0.04
    """Allowed beyond wire time: an FTDI adapter may hold a reply for 16 ms, and the robot for 10."""
    pipelines = False
    """Whether a request may be sent while a reply is due."""
    round_trip_s = 0.0
    """What the line adds to each exchange, as Bluetooth does. The daemon measures it on connecting."""
    variants: Sequence[str] = ()
    """Other builds that its virtual robot can be."""
    loses_step = False
    """True if its messages have no end mark, so that the port must be opened anew after any trouble."""
    longest_period_s = math.inf
    """For a robot that stops itself unless it hears a motor command so often."""
    measures_speeds = True
    """False if `speeds` only repeats the last command."""
    usual_camera = "none"
    battery: Battery | None = None
    gripper: GripperCommands | None = None
    lockstep_question = Command(b"?\n", b"?", None)
    """A virtual robot in lockstep answers it with the text `lockstep`."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.title = setup, self.title or setup.model
        self.baud = setup.baud or self.bauds[0]
        self.reply_slack_s = setup.reply_slack_s or self.reply_slack_s
        self.check_parts()
        if setup.variant not in (None, *self.variants):
            known = " or ".join(self.variants) or "none"
            raise KheperaError(f"a {self.title} has no variant {setup.variant!r}. It has {known}.")

    def check_parts(self) -> None:
        """Refuse a setup that names what this robot cannot have."""
        if self.setup.camera not in ("auto", "none") or self.setup.floor_channel is not None or self.setup.pixel_base:
            raise KheperaError(f"a {self.title} has no settings for a camera or a floor channel.")

    def changed(self, **attributes: Any) -> Self:
        """A copy, such as `greet` returns."""
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def described(self, period_s: float, cap_mm_s: float | None = None) -> Robot:
        if period_s > self.longest_period_s:
            raise KheperaError(
                f"a {self.title} stops itself between ticks that are {period_s:g} s apart. "
                f"Choose a period of {self.longest_period_s:g} s or less."
            )
        fastest = self.robot.max_speed_mm_s
        return replace(self.robot, period_s=period_s, max_speed_mm_s=min(fastest, cap_mm_s or fastest))

    @property
    def has_wire(self) -> bool:
        return type(self).drive is not Driver.drive

    def check_wire(self) -> None:
        if not self.has_wire:
            raise KheperaError(f"a {self.title} exists only in the simulator. Use it with khepera-evolve.")

    # Reading and writing

    def reads(self, sensor: Sensor, needs: Needs) -> list[Read]:
        """The exchanges that fetch a sensor. Reads with equal commands share one exchange."""
        if sensor not in self.commands:
            raise KheperaError(unknown(f"sensor of a {self.title}", sensor, self.commands))
        return [Read(sensor, self.commands[sensor])]

    def can_read(self, sensor: Sensor) -> bool:
        try:
            return bool(self.reads(sensor, Needs((sensor,), (0,))))
        except KheperaError:
            return False

    def drive(self, left: int, right: int) -> Command:
        """Sets the wheels' speeds, in the robot's own unit. The robot must answer it."""
        raise NotImplementedError

    def led(self, index: int, lit: Collection[int]) -> Command:
        """Switches LED `index`, so that it is on only if it is among `lit`."""
        raise KheperaError(f"a {self.title} has no LEDs.")

    # Stopping

    @property
    def stop(self) -> Command:
        """Also the first thing sent, before `greet`."""
        return self.drive(0, 0)

    async def halt(self, link: Link) -> bool:
        """Whether a robot that is not yet greeted confirms a stop. The line is quiet by then."""
        return await link.insist(self.stop) is not None

    @property
    def stop_as_data(self) -> Stop:
        """For the guardian, which knows no protocol. The leading line end closes any half-sent command."""
        stop = self.stop
        rest = b"" if stop.count == 0 else b"(?:" + re.escape(stop.separator) + rb"[^\r\n]*)?"
        return Stop(b"\n" + stop.request, rb"(?:^|[\r\n])" + re.escape(stop.prefix) + rest + rb"[\r\n]")

    # Planning

    @property
    def byte_s(self) -> float:
        return (9 + self.stop_bits) / self.baud

    def wire_s(self, commands: Iterable[Command]) -> float:
        """The longest that these exchanges take, one after the other."""
        each_s = min(TURNAROUND_S, 20 * self.byte_s) + self.round_trip_s
        return sum(command.longest * self.byte_s + command.wait_s + each_s for command in commands)

    def plan(self, needs: Needs, also: Sequence[Sensor], period_s: float | None) -> Plan:
        """Serve a controller's `needs`, and `also` read these. With no period nothing has to fit."""
        return planned(self, needs, also, period_s)

    # Connecting

    async def greet(self, link: Link) -> "Driver":
        """After each connection's first stop. Returns the driver for the robot as it was found, or raises."""
        return self

    async def identify(self, link: Link) -> "Driver | None":
        """For `doctor`: who answers, found out with harmless requests."""
        return None if await link.insist(self.commands["speeds"]) is None else self

    def framing(self) -> Framing:
        return LineSplitter()

    @property
    def barriers(self) -> Sequence[Command]:
        """Harmless requests, shortest first. One goes between two requests whose replies look alike."""
        return sorted(self.commands.values(), key=lambda command: command.longest)

    @property
    def first_barriers(self) -> Sequence[Command]:
        """Those for before `greet`."""
        return self.barriers

    def is_refusal(self, reply: bytes) -> bool:
        return False

    def is_banner(self, reply: bytes) -> bool:
        """Whether this is what the robot says when it has rebooted."""
        return False

    def firmware(self, body: Body) -> Firmware:
        """For `khepera-sim` and `sim://`."""
        raise KheperaError(f"the driver of a {self.title} has no virtual robot.")


def driver_for(setup: Setup) -> Driver:
    names = {name.lower(): name for name in installed.names("robot")}
    if (name := names.get(setup.model.lower())) is None:
        raise KheperaError(unknown("model", setup.model, names.values()))
    kind = installed.load("robot", name)
    with blaming():
        driver = kind(replace(setup, model=name))
    if not isinstance(driver, Driver) or getattr(getattr(driver, "robot", None), "model", None) != name:
        raise KheperaError(f"the model {name!r} must be a Driver whose `robot` is a Robot({name!r}, ...).")
    return driver

"""The driver seam: all that is needed to add a robot. docs/drivers.md has a worked example."""

from kheperad.api.driver.base import Driver, Setup, driver_for
from kheperad.api.driver.command import Command, Stop, Values
from kheperad.api.driver.firmware import Body, Firmware
from kheperad.api.driver.framing import Framing, LineSplitter, OutOfStep
from kheperad.api.driver.link import ERROR_KINDS, Link, LinkLost, Priority
from kheperad.api.driver.parts import ARM_DOWN, ARM_UP, Battery, GripperCommands, Turret
from kheperad.api.driver.plan import CAMERA_SENSORS, Plan, Read

__all__ = [
    "ARM_DOWN",
    "ARM_UP",
    "CAMERA_SENSORS",
    "ERROR_KINDS",
    "Battery",
    "Body",
    "Command",
    "Driver",
    "Firmware",
    "Framing",
    "GripperCommands",
    "LineSplitter",
    "Link",
    "LinkLost",
    "OutOfStep",
    "Plan",
    "Priority",
    "Read",
    "Setup",
    "Stop",
    "Turret",
    "Values",
    "driver_for",
]

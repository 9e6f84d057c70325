"""All that an extension imports. It loads neither numpy nor numba.

There are four things to add, and each is named in an entry point group:

| A subclass of | In the group        | Adds                                       |
| `Plugin`      | `kheperad.plugins`  | controllers, and genomes to evolve them by |
| `Task`        | `kheperad.tasks`    | a question to put to them                  |
| `SensorKind`  | `kheperad.sensors`  | something for them to read                 |
| `Driver`      | `kheperad.robots`   | a robot to run them on                     |
"""

from kheperad.api.arena import Arena, Box, Lamp, Line, Patch, Post, Start, Wall
from kheperad.api.controller import Behaviours, Controller, Needs, Plugin, Reading, Sample, Sensor, Source, Wheels
from kheperad.api.driver import Command, Driver, Firmware
from kheperad.api.errors import KheperaError, unknown
from kheperad.api.genome import Bits, Encoding, Reals
from kheperad.api.inputs import Inputs, needs_for
from kheperad.api.physics import Physics, Ring
from kheperad.api.robot import KHEPERA_BEARINGS_DEG, OPTICS, Optics, Robot
from kheperad.api.sensor import SensorKind, Units
from kheperad.api.settings import convert
from kheperad.api.task import Episode, Task

__all__ = [
    "KHEPERA_BEARINGS_DEG",
    "OPTICS",
    "Arena",
    "Behaviours",
    "Bits",
    "Box",
    "Command",
    "Controller",
    "Driver",
    "Encoding",
    "Episode",
    "Firmware",
    "Inputs",
    "KheperaError",
    "Lamp",
    "Line",
    "Needs",
    "Optics",
    "Patch",
    "Physics",
    "Plugin",
    "Post",
    "Reading",
    "Reals",
    "Ring",
    "Robot",
    "Sample",
    "Sensor",
    "SensorKind",
    "Source",
    "Start",
    "Task",
    "Units",
    "Wall",
    "Wheels",
    "convert",
    "needs_for",
    "unknown",
]

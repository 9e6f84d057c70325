"""Which sensors a simulation reads, where their values go, and which of those the controller gets."""

import functools
import zlib
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kheperad.api import Inputs, Needs, Physics, Robot, Sensor, SensorKind
from kheperad.api.inputs import PIXELS, UNCHANGED, Channel
from kheperad.lanes import Block, load, maximum, minimum, rint, store
from kheperad.sensors import world
from kheperad.sim import cycles
from kheperad.sim.kernels.calls import address
from kheperad.sim.kernels.compiling import kernel

NOISE, COUNTS, ZERO, LOWEST = range(4)


def roughen(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    """Gives the values of a sensor that is simulated in Python their noise, and makes them whole counts."""
    counts, zero = load(constants, COUNTS), load(constants, ZERO)
    for k in range(len(out)):
        raw = rint(world.noisy(scene, body, load(out, k), load(constants, NOISE)) * counts + zero)
        store(out, k, maximum((raw - zero) / counts, load(constants, LOWEST)))


def rescale(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    """Fills the second half of `out` from the first, as `Channel.rescale` says."""
    width = len(out) // 2
    for k in range(width):
        store(out, width + k, minimum(maximum((load(out, k) - load(constants, 0)) * load(constants, 1), 0.0), 1.0))


@functools.cache
def _address(function: Callable[..., None]) -> int:
    return address(kernel(cycles.SENSE)(function), cycles.SENSE)


class Senses:
    """Each sensor is read once, as the robot's own. One that only the task observes has a stream of chance of its
    own, so observing it changes nothing. The ring is read for the reset in any case."""

    def __init__(
        self,
        needs: Needs,
        robot: Robot,
        observed: Collection[Sensor] = (),
        camera_every: int = 1,
        crowded: bool = False,
    ) -> None:
        """If they are for `crowded` scenes, they can be used in no others."""
        self.inputs, self._robot, self._crowded = Inputs(needs, robot), robot, crowded
        if robot.camera and not needs.pixels:
            needs = replace(needs, pixels=robot.camera.spread(min(PIXELS, robot.camera.pixels)))
        self._needs = needs
        self.rows: dict[Sensor, slice] = {}
        self.in_python: dict[Sensor, SensorKind] = {}
        self.every: dict[Sensor, int] = {}
        self._kinds: list[SensorKind] = []
        self._entries: dict[Sensor, list[int]] = {}
        self.size, self.sees = cycles.READINGS, False
        rescaled = {sensor: c for sensor, c in self.inputs.channels.items() if c.rescale != UNCHANGED}
        self._rescales = [value for channel in rescaled.values() for value in channel.rescale]
        for sensor in dict.fromkeys([*needs.order, *sorted(observed), "proximity", *robot.task_inputs]):
            if sensor == "proximity" and not robot.bearings_deg and sensor not in (*needs.order, *observed):
                continue
            channel = Channel(sensor, replace(needs, khepera_ring=False), robot, self.size)
            self.rows[sensor], self.size = slice(self.size, channel.span.stop), channel.span.stop
            self.size += channel.width * (sensor in rescaled)
            self.every[sensor] = camera_every if channel.kind.on_camera else 1
            if sensor not in robot.task_inputs:
                self._add(sensor, channel.kind)
        read = [sensor for sensor in self._entries if sensor in needs.order or sensor in observed]
        self.table = self.table_of([sensor for sensor in read if sensor not in self.in_python])
        self.table[[sensor not in needs.order for sensor in read if sensor not in self.in_python], cycles.APART] = 1
        first = len(self.constants(Physics())) - len(self._rescales)
        given = {sensor: rows.stop if sensor in rescaled else rows.start for sensor, rows in self.rows.items()}
        for k, (sensor, channel) in enumerate(rescaled.items()):
            rows = self.rows[sensor].start, self.rows[sensor].stop + channel.width
            entry = _address(rescale), first + 2 * k, first + 2 * k + 2, *rows, 1, 0, 0, 0, 0
            self.table = np.vstack([self.table, np.array(entry, np.int64)])
        self.roughening = self.table_of(list(self.in_python))
        self.roughening[:, cycles.APART] = 1
        self.feed = np.array(
            [given[sensor] + k for sensor, channel in self.inputs.channels.items() for k in channel.chosen],
            np.intp,
        )
        """For each of the controller's inputs, the row that it comes from."""

    def _add(self, sensor: Sensor, kind: SensorKind) -> None:
        function, constants = self._compiled(kind, Physics())
        function = (self._crowded and kind.compiled_for_crowds()) or function
        if function is roughen:
            self.in_python[sensor] = kind
        first = sum(len(self._compiled(earlier, Physics())[1]) for earlier in self._kinds)
        self._kinds.append(kind)
        self.sees |= kind.on_camera
        self._entries[sensor] = [
            *(_address(function), first, first + len(constants), self.rows[sensor].start, self.rows[sensor].stop),
            *(self.every[sensor], kind.on_wheels and function is not roughen, 0, zlib.crc32(sensor.encode())),
            kind.reach_mm(self._robot, Physics()) is not None,
        ]

    def _compiled(self, kind: SensorKind, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        units = kind.units(self._robot)
        plain = roughen, [kind.noise, units.counts, units.zero, units.lowest]
        return kind.compiled(self._robot, self._needs, physics) or plain

    def table_of(self, sensors: Sequence[Sensor]) -> NDArray[Any]:
        """As the compiled loop takes them."""
        entries = [self._entries[sensor] for sensor in sensors if sensor in self._entries]
        return np.array(entries, np.int64).reshape(-1, cycles.SENSE_COLUMNS)

    def reach_mm(self, physics: Physics) -> float:
        """Of those that see only what is near."""
        return max((kind.reach_mm(self._robot, physics) or 0 for kind in self._kinds), default=0)

    def constants(self, physics: Physics) -> list[float]:
        return [value for kind in self._kinds for value in self._compiled(kind, physics)[1]] + self._rescales

"""Which requests go out in which tick, and whether they fit the line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kheperad.api import Needs, Optics, Sensor
from kheperad.api.errors import KheperaError, unknown
from kheperad.robots.kteam.cameras import Camera, Turret, camera_from
from kheperad.robots.kteam.command import Command
from kheperad.robots.kteam.model import Model
from kheperad.robots.kteam.models import model_named

CAMERA_SENSORS = ("pixels", "brightest", "darkest")
LONGEST_EXCHANGE_S = 0.025
"""A stop may have to wait behind one exchange, so reads are cut to this length where they can be."""
TURNAROUND_S = 0.001
"""Reckoned per exchange, for the robot and the adapter. On a line faster than any robot's, less."""
RESERVE = 0.05
"""The part of a period that is never planned."""
MOST_TICKS_PER_IMAGE = 4


@dataclass(frozen=True)
class Read:
    sensor: Sensor
    command: Command
    pixels: Sequence[int] = ()


@dataclass(frozen=True)
class Plan:
    needs: Needs
    every_tick: tuple[Read, ...]
    camera_turns: tuple[tuple[Read, ...], ...]
    """The camera's reads, spread over as many ticks as there are turns."""
    afterwards: tuple[Read, ...]
    """Read while the controller computes."""
    worst_s: float

    def reads(self, step: int) -> tuple[Read, ...]:
        turn = step % max(len(self.camera_turns), self.needs.camera_every)
        return self.every_tick + (self.camera_turns[turn] if turn < len(self.camera_turns) else ())


@dataclass(frozen=True)
class Line:
    """A robot at the end of a line of some speed."""

    model: Model
    baud: int
    camera: Camera | None = None
    pixel_base: int = 0

    @classmethod
    def described(cls, model: str, baud: int | None, camera: str | Turret) -> "Line":
        """From a user's settings. A mistake is a ValueError, so that msgspec adds where it is."""
        try:
            return cls(named := model_named(model), baud or named.bauds[0], camera_from(camera))
        except KheperaError as error:
            raise ValueError(str(error)) from error

    def __post_init__(self) -> None:
        if self.camera and self.camera.model != self.model.name:
            raise KheperaError(f"that camera fits the model {self.camera.model}, and not {self.model.name}.")

    @property
    def optics(self) -> Optics | None:
        return self.camera.optics if self.camera else None

    def wire_s(self, commands: Iterable[Command]) -> float:
        byte_s = self.model.byte_s(self.baud)
        return sum(command.longest * byte_s + min(TURNAROUND_S, 20 * byte_s) for command in commands)

    def reads(self, sensor: Sensor, pixels: Sequence[int] = ()) -> list[Read]:
        if sensor not in CAMERA_SENSORS:
            if sensor not in self.model.reads:
                raise KheperaError(unknown(f"sensor of a {self.model.title}", sensor, self.model.reads))
            return [Read(sensor, self.model.reads[sensor])]
        if self.camera is None:
            raise KheperaError('it needs a camera, and none is configured. Pass --camera or set "camera".')
        if sensor != "pixels":
            return [Read(sensor, self.camera.extreme(sensor))]
        count = self.camera.optics.pixels
        if not pixels or not all(0 <= pixel < count for pixel in pixels):
            raise KheperaError(f"it must ask for pixels between 0 and {count - 1}.")
        max_bytes = int(LONGEST_EXCHANGE_S / self.model.byte_s(self.baud))
        cover = self.camera.cover(pixels, self.pixel_base, max_bytes)
        return [Read(sensor, part.command, part.pixels) for part in cover]

    def plan(self, needs: Needs, also: Sequence[Sensor], period_s: float | None) -> Plan:
        """Serve a controller's `needs`, and `also` read these. With no period nothing has to fit."""
        plans = self._plans(needs, also)
        if period_s is None:
            return plans[0]
        budget_s = period_s * (1 - RESERVE)
        for plan in plans:
            if plan.worst_s <= budget_s:
                return plan
        enough = [
            baud
            for baud in sorted(self.model.bauds)
            if replace(self, baud=baud)._plans(needs, also)[-1].worst_s <= budget_s
        ]
        cure = f"It fits at {enough[0]} baud." if enough else "No baud rate is enough: lengthen the period."
        raise KheperaError(
            f"it does not fit the line: a tick takes up to {plans[-1].worst_s * 1e3:.0f} ms at {self.baud} "
            f"baud, and a {period_s * 1e3:g} ms period leaves {budget_s * 1e3:.0f} ms. {cure}"
        )

    def _plans(self, needs: Needs, also: Sequence[Sensor]) -> list[Plan]:
        """From all in one tick to the most spread out."""
        wanted = [read for sensor in dict.fromkeys(needs.sensors) for read in self.reads(sensor, needs.pixels)]
        body = tuple(read for read in wanted if read.sensor not in CAMERA_SENSORS)
        camera = [read for read in wanted if read.sensor in CAMERA_SENSORS]
        afterwards = tuple(self.reads(sensor)[0] for sensor in dict.fromkeys(also) if sensor not in needs.sensors)
        fastest = self.model.drive(-self.model.speed_limit, -self.model.speed_limit)
        fixed_s = self.wire_s([fastest, *(read.command for read in body + afterwards)])
        plans = []
        for ticks in range(1, max(1, min(len(camera), MOST_TICKS_PER_IMAGE)) + 1):
            turns = tuple(tuple(camera[turn::ticks]) for turn in range(ticks))
            camera_s = max(self.wire_s(self._with_barriers(turn)) for turn in turns)
            plans.append(Plan(needs, body, turns, afterwards, fixed_s + camera_s))
        return plans

    def _with_barriers(self, reads: Sequence[Read]) -> Iterable[Command]:
        """The scheduler puts a barrier between two requests whose replies look alike."""
        for index, read in enumerate(reads):
            if index and reads[index - 1].command.prefix == read.command.prefix:
                yield self.model.barriers[0]
            yield read.command

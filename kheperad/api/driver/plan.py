"""Which requests go out in which tick, and whether they fit the line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kheperad.api.controller import Needs, Sensor
from kheperad.api.driver.command import Command
from kheperad.api.errors import KheperaError

if TYPE_CHECKING:
    from kheperad.api.driver.base import Driver

CAMERA_SENSORS = ("pixels", "brightest", "darkest")
RESERVE = 0.05
"""The part of a period that is never planned."""
MOST_TICKS_PER_IMAGE = 4


@dataclass(frozen=True)
class Read:
    sensor: Sensor
    command: Command
    pixels: Sequence[int] = ()
    """Which pixels its numbers are."""
    part: tuple[int, int | None] = (0, None)
    """The slice of the reply's numbers that is this sensor's."""
    zero: int = 0
    """Taken off each number before a controller gets it."""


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

    def longest_s(self, step: int, slack_s: float) -> float:
        """With a silent robot: each request, and a barrier before it, may time out."""
        return self.worst_s + 2 * (len(self.reads(step)) + len(self.afterwards) + 1) * slack_s


def commands_of(reads: Iterable[Read]) -> list[Command]:
    """Each only once."""
    return list(dict.fromkeys(read.command for read in reads))


def planned(driver: "Driver", needs: Needs, also: Sequence[Sensor], period_s: float | None) -> Plan:
    plans = _plans(driver, needs, also)
    if period_s is None:
        return plans[0]
    budget_s = period_s * (1 - RESERVE)
    for plan in plans:
        if plan.worst_s <= budget_s:
            return plan
    enough = [b for b in sorted(driver.bauds) if _plans(driver.changed(baud=b), needs, also)[-1].worst_s <= budget_s]
    cure = f"It fits at {enough[0]} baud." if enough else "No baud rate is enough: lengthen the period."
    raise KheperaError(
        f"it does not fit the line: a tick takes up to {plans[-1].worst_s * 1e3:.0f} ms at {driver.baud} "
        f"baud, and a {period_s * 1e3:g} ms period leaves {budget_s * 1e3:.0f} ms. {cure}"
    )


def _plans(driver: "Driver", needs: Needs, also: Sequence[Sensor]) -> list[Plan]:
    """From all in one tick to the most spread out."""
    wanted = [read for sensor in dict.fromkeys(needs.sensors) for read in driver.reads(sensor, needs)]
    body = tuple(read for read in wanted if read.sensor not in CAMERA_SENSORS)
    camera = [read for read in wanted if read.sensor in CAMERA_SENSORS]
    afterwards = tuple(driver.reads(sensor, needs)[0] for sensor in dict.fromkeys(also) if sensor not in needs.sensors)
    reverse = -driver.robot.max_speed_mm_s
    longest_drive = driver.drive(*driver.robot.units((reverse, reverse)))
    fixed_s = driver.wire_s([longest_drive, *_with_barriers(driver, body + afterwards)])
    plans = []
    for ticks in range(1, max(1, min(len(camera), MOST_TICKS_PER_IMAGE)) + 1):
        turns = tuple(tuple(camera[turn::ticks]) for turn in range(ticks))
        camera_s = max(driver.wire_s(_with_barriers(driver, turn)) for turn in turns)
        plans.append(Plan(needs, body, turns, afterwards, fixed_s + camera_s))
    return plans


def _with_barriers(driver: "Driver", reads: Sequence[Read]) -> Iterable[Command]:
    """The link puts a barrier between two requests whose replies look alike."""
    commands = commands_of(reads)
    for index, command in enumerate(commands):
        if index and commands[index - 1].prefix == command.prefix:
            yield from driver.barriers[:1]
        yield command

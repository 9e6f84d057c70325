"""Which requests go out in which tick, and whether they fit the line."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kheperad.api.controller import Needs, Sensor
from kheperad.api.driver.command import Command
from kheperad.api.errors import KheperaError
from kheperad.api.robot import PERIOD_S

if TYPE_CHECKING:
    from kheperad.api.driver.base import Driver

CAMERA_SENSORS = ("pixels", "brightest", "darkest")
RESERVE = 0.05
"""The part of a period that is never planned."""
MOST_TICKS_PER_IMAGE = 4
COMFORTABLE = 0.8
"""Of the budget. Round trips vary, so a tick that would take more than this is pipelined where it can be."""
THINK_S = 0.005
"""Planned for the controller in a pipelined tick, whose readings all come at once."""
CHECK_EVERY, CHECK_SELDOM = 2, 5
"""Readings of the speeds for each proximity reading that only checks them: as a rule, and on a line that is full."""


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
    pipelined: bool = False
    """All of a tick's requests go out at once, and the motors' reply is left to the next tick."""
    slow: tuple[Read, ...] = ()
    """Images that the robot has to wait for. The line can do that between two ticks."""
    checks: tuple[Read, ...] = ()
    """Proximity, where only the rule for slipping wheels needs it."""
    check_every: int = CHECK_EVERY

    def reads(self, step: int) -> tuple[Read, ...]:
        turn = self._turn(step)
        return self.every_tick + (self.camera_turns[turn] if turn < len(self.camera_turns) else ())

    def ahead(self, step: int, checking: bool) -> tuple[Read, ...]:
        """Asked behind this step's motor command, so as not to delay it. The next tick collects them."""
        return (self.checks if checking else ()) + (self.slow if self._turn(step) == 0 else ())

    def _turn(self, step: int) -> int:
        return step % max(len(self.camera_turns), self.needs.camera_every)

    def longest_s(self, step: int, slack_s: float) -> float:
        """With a silent robot: each request, and a barrier before it, may time out."""
        requests = len(self.reads(step) + self.afterwards + self.checks + self.slow) + 1
        return self.worst_s + 2 * (requests * slack_s + sum(read.command.wait_s for read in self.slow))


def commands_of(reads: Iterable[Read]) -> list[Command]:
    """Each only once."""
    return list(dict.fromkeys(read.command for read in reads))


def planned(driver: "Driver", needs: Needs, also: Sequence[Sensor], period_s: float | None) -> Plan:
    budget_s = (period_s or PERIOD_S) * (1 - RESERVE)
    plans = _plans(driver, needs, also, budget_s)
    if period_s is None and not plans[0].slow:
        del plans[1:]
    plan = next((plan for plan in plans if plan.worst_s <= budget_s), plans[-1])
    if period_s and plan.worst_s > budget_s:
        raise KheperaError(_refusal(driver, needs, also, period_s))
    is_full = plan.worst_s + _line_s(driver, commands_of(plan.checks), plan.pipelined) > budget_s
    return replace(plan, check_every=CHECK_SELDOM) if is_full else plan


def _refusal(driver: "Driver", needs: Needs, also: Sequence[Sensor], period_s: float) -> str:
    def least_s(driver: "Driver") -> float:
        return min(plan.worst_s for plan in _plans(driver, needs, also, 0))

    budget_s, tick_s = period_s * (1 - RESERVE), least_s(driver)
    line = f"with a round trip of {driver.round_trip_s * 1e3:.0f} ms" if driver.round_trip_s else ""
    line = f"at {driver.baud} baud {line}".strip() if len(driver.bauds) > 1 or not line else line
    enough = [baud for baud in sorted(driver.bauds) if least_s(driver.changed(baud=baud)) <= budget_s]
    # The round trip is measured anew on each connection, so this leaves room for a longer one.
    longer = driver.changed(round_trip_s=driver.round_trip_s * 1.05)
    period = f"with a period of {math.ceil(least_s(longer) / (1 - RESERVE) * 100) / 100:g} s"
    return (
        f"it does not fit the line: a tick takes up to {tick_s * 1e3:.0f} ms {line}, "
        f"and a {period_s * 1e3:g} ms period leaves {budget_s * 1e3:.0f} ms. "
        f"It fits {f'at {enough[0]} baud, or ' if enough else ''}{period}."
    )


def _plans(driver: "Driver", needs: Needs, also: Sequence[Sensor], budget_s: float) -> list[Plan]:
    """From all in one tick to the most spread out, each pipelined only if it has to be."""
    plans = list(_spreads(driver, needs, also, pipelined=False))
    if not (driver.pipelines and driver.round_trip_s):
        return plans
    both = zip(plans, _spreads(driver, needs, also, pipelined=True), strict=True)
    return [
        plain if plain.worst_s <= max(COMFORTABLE * budget_s, pipelined.worst_s) else pipelined
        for plain, pipelined in both
    ]


def _spreads(driver: "Driver", needs: Needs, also: Sequence[Sensor], pipelined: bool) -> Iterator[Plan]:
    wanted = [read for sensor in dict.fromkeys(needs.sensors) for read in driver.reads(sensor, needs)]
    body = tuple(read for read in wanted if read.sensor not in CAMERA_SENSORS)
    camera = [read for read in wanted if read.sensor in CAMERA_SENSORS and not read.command.wait_s]
    slow = tuple(read for read in wanted if read.sensor in CAMERA_SENSORS and read.command.wait_s)
    afterwards = tuple(driver.reads(sensor, needs)[0] for sensor in dict.fromkeys(also) if sensor not in needs.sensors)
    sensors = {*needs.sensors, *also}
    checks: tuple[Read, ...] = ()
    if needs.motors and "speeds" in sensors and "proximity" not in sensors:
        checks = tuple(driver.reads("proximity", needs))
        if set(commands_of(checks)) <= set(commands_of(body + afterwards)):  # it comes with another sensor
            afterwards, checks = afterwards + checks, ()
    reverse = -driver.robot.max_speed_mm_s
    longest_drive = driver.drive(*driver.robot.units((reverse, reverse)))
    fixed_s = _line_s(driver, [longest_drive, *_with_barriers(driver, body + afterwards)], pipelined)
    fixed_s += driver.round_trip_s + THINK_S if pipelined else 0
    slow_s = _line_s(driver, commands_of(checks + slow), pipelined) if slow else 0
    # A slow image may delay the next tick, as long as that one still ends in time.
    for ticks in range(1, (2 if slow else max(1, min(len(camera), MOST_TICKS_PER_IMAGE))) + 1):
        turns = tuple(tuple(camera[turn::ticks]) for turn in range(ticks))
        camera_s = max(_line_s(driver, list(_with_barriers(driver, turn)), pipelined) for turn in turns)
        yield Plan(needs, body, turns, afterwards, fixed_s + camera_s + slow_s / ticks, pipelined, slow, checks)


def _line_s(driver: "Driver", commands: Sequence[Command], pipelined: bool) -> float:
    """Pipelined requests share the tick's one round trip, unless their replies look alike."""
    shared = len({command.prefix for command in commands}) if pipelined else 0
    return driver.wire_s(commands) - shared * driver.round_trip_s


def _with_barriers(driver: "Driver", reads: Sequence[Read]) -> Iterable[Command]:
    """The link puts a barrier between two requests whose replies look alike."""
    commands = commands_of(reads)
    for index, command in enumerate(commands):
        if index and commands[index - 1].prefix == command.prefix:
            yield from driver.barriers[:1]
        yield command

"""An episode on a robot, driven from the client through the daemon's `step`, so that no task enters the daemon."""

import contextlib
import math
import secrets
import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from kheperad.api import Arena, Controller, Inputs, KheperaError, Needs, Reading, Robot, Wheels, registry
from kheperad.api.controller import checked_wheels
from kheperad.api.errors import blaming
from kheperad.client import Client, Refused
from kheperad.host import clock
from kheperad.rpc.messages import Observation
from kheperad.tasks.checked import CheckedTask, Unobserved
from kheperad.tasks.episode import MOST_LOST, MOST_REPEATS, RESET_S, SPIN_MM_S, Trial, reset_is_done, too_many_lost
from kheperad.tasks.functions import OfACycle
from kheperad.tasks.readings import LiveEpisode, as_asked, robot_needs

LEASE_S = 0.25
FROZEN_S = 1.5
"""A client that is held up this long, as by Ctrl+Z, does not drive on: someone may have picked the robot up."""
LONGEST_SEEK_S = 60.0
STILL = (0.0, 0.0)


def misfit(robot: Robot, trial: Trial, model: str | None = None) -> str | None:
    """What would make this robot's fitness another than the experiment's."""
    if model not in (None, robot.model):
        return f"its model is {robot.model}, and the run's is {model}."
    if robot.period_s != trial.period_s:
        return f"its period is {robot.period_s:g} s, which is not trial.period_s."
    if robot.max_speed_mm_s < trial.top_speed_mm_s:
        return (
            f"its speed is capped at {robot.max_speed_mm_s:g} mm/s, which would lower every fitness. "
            "Raise the daemon's max_speed_mm_s, or lower trial.top_speed_mm_s."
        )
    return None


def warmed(make: Callable[[], Controller], robot: Robot) -> Controller:
    """A copy takes a trial step first, so that nothing is left to compile while the wheels turn."""
    with blaming():
        (spare := make()).step(Inputs(spare.needs, robot).blank())
        return make()


class SteppedRobot:
    """One episode after another on one robot: `begin`, then `cycle` after `cycle`, then `release`."""

    def __init__(
        self, task: CheckedTask, trial: Trial, arena: Arena, robot: Robot, mark: str, lease_s: float = LEASE_S
    ) -> None:
        """`robot` has the task's inputs. `mark` is the daemon's `operator_mark`, from when the work began."""
        self.task, self.trial, self.robot = task, trial, robot
        self._arena, self._mark, self._lease_s, self._holder = arena, mark, lease_s, secrets.token_hex(8)
        self.client: Client
        self.steps = 0
        self.guard: Callable[[], None] = lambda: None
        """Called before each step. It may raise."""
        self._answered_at, self._stalled_s = 0.0, 0.0

    def _drive(self, wheels: Wheels, needs: Needs, may_push: bool = False) -> Observation:
        self.guard()
        top = self.trial.top_speed_mm_s
        self.seen = self.client.step(self._holder, wheels, needs, self._lease_s, top, self._mark, may_push)
        self.steps, self._answered_at, self._stalled_s = self.steps + 1, clock.now(), self.seen.stalled_s
        return self.seen

    def begin(self, needs: Needs, whole: bool = True) -> Reading:
        """Runs the reset. Returns the first reading for a controller with these needs."""
        source, was_stalled = self.trial.reset_source, self._stalled_s >= RESET_S / 2
        reset = source and warmed(lambda: registry.build(source, self.robot, 0), self.robot)
        self.episode = LiveEpisode(self.task, needs, self.robot, self.trial, self._arena, whole)
        self._needs = robot_needs(needs, self.task, self.robot)
        self.lost = self.late = 0
        self._drive(STILL, self._needs)  # what the line cannot carry is refused before anything moves
        if reset:
            self._reset(reset)
            if self.task.task.defines("ready"):
                self._seek_start(reset)
        if self._stalled_s >= RESET_S / 2 or (was_stalled and not reset):
            self._check_wheels()
        return self.episode.given(self.seen.reading)

    def _reset(self, reset: Controller) -> None:
        needs = Needs(tuple(sorted({*reset.needs.sensors, "proximity"})), reset.needs.pixels)
        wheels, (shortest, longest) = STILL, self.task.reset_cycles(self.trial)
        if needs != self._needs:
            self._drive(STILL, needs)
        channels = Inputs(reset.needs, self.robot).channels
        for cycle in range(1, longest + 1):
            with blaming():
                wheels = checked_wheels(reset.step(as_asked(self.seen.reading, channels)))
            nearest = max(self._drive(wheels, needs).reading.proximity.values)
            if reset_is_done(cycle, nearest, shortest, longest):
                break
        if needs != self._needs:
            self._drive(wheels, self._needs)

    def _seek_start(self, reset: Controller) -> None:
        """The reset drives on until the task is ready. If it never is, the episode begins all the same."""
        needs = replace(self._needs, sensors=tuple(sorted({*self._needs.sensors, *reset.needs.sensors})))
        seeking = LiveEpisode(self.task, reset.needs, self.robot, self.trial, self._arena, whole=False)
        wheels = STILL
        for _ in range(self.trial.cycles(LONGEST_SEEK_S)):
            reading = self._drive(wheels, needs).reading
            seeking.add(reading, wheels, self.seen.speeds_mm_s)
            if self.task.ready(seeking.latest()).item():
                break
            with blaming():
                wheels = checked_wheels(reset.step(seeking.given(reading)))
        self._drive(STILL, self._needs)

    def _check_wheels(self) -> None:
        """Jammed wheels would score everyone as standing still. If they never turn, the daemon ends this."""
        free = 0
        while free < 5:
            free = 0 if self._drive(SPIN_MM_S, self._needs).stalled_s else free + 1

    def cycle(self, wheels: Wheels, may_push: bool = False) -> tuple[Reading, bool]:
        """Returns the next reading, and whether the task has ended the episode."""
        before, waited_s = self.seen, clock.now() - self._answered_at
        seen = self._drive(wheels, self._needs, may_push)
        if seen.capped:
            raise Refused("invalid", "the speed cap would change the fitness. Raise the daemon's --max-speed.")
        self.was_late = max(seen.tick - before.tick - 1 - seen.missing, int(waited_s > self._lease_s))
        """For how many ticks the motors waited for this step."""
        self.lost, self.late = self.lost + seen.missing + (seen.speeds_mm_s is None), self.late + self.was_late
        ended = self.episode.add(before.reading, wheels, seen.speeds_mm_s)
        return self.episode.given(seen.reading), ended

    def release(self) -> None:
        with contextlib.suppress(Refused):  # with no daemon there is no lease
            self.client.release(self._holder)


@dataclass(frozen=True)
class Scored:
    fitness: float
    left_out: int
    success: bool | None
    descriptor: list[float] | None


def held_up_guard(period_s: float, cancelled: threading.Event | None = None) -> Callable[[], None]:
    """To be called before each step."""
    last, longest_s = math.inf, FROZEN_S + 8 * period_s

    def guard() -> None:
        nonlocal last
        if cancelled and cancelled.is_set():
            raise Refused("stopped", "the scoring was cancelled.")
        if clock.now() - last > longest_s:
            raise Refused("stopped", f"the robot stopped, since this program was held up for over {longest_s:g} s.")
        last = clock.now()

    return guard


@contextlib.contextmanager
def _watched(stepped: SteppedRobot, cancelled: threading.Event | None) -> Iterator[None]:
    """However this ends, the motors stop."""
    stepped.guard = held_up_guard(stepped.robot.period_s, cancelled)
    try:
        yield
    finally:
        stepped.release()


def scored_episode(
    stepped: SteppedRobot,
    make: Callable[[], Controller],
    seconds: float,
    wished: Collection[str] = (),
    cancelled: threading.Event | None = None,
) -> Scored:
    """A sound one: it is repeated if it loses too many readings, or too many of its steps come late."""
    task, cycles, repeats = stepped.task, stepped.trial.cycles(seconds), 0
    while repeats <= MOST_REPEATS:
        controller, measured = warmed(make, stepped.robot), list[bool]()
        observed = task.observed
        try:
            with _watched(stepped, cancelled):
                reading, ended = stepped.begin(controller.needs), False
                while len(measured) < cycles and not ended:
                    with blaming():
                        wheels = checked_wheels(controller.step(reading))
                    reading, ended = stepped.cycle(wheels if controller.needs.motors else STILL, may_push=True)
                    measured.append(stepped.seen.speeds_mm_s is not None)
            if not too_many_lost(stepped.lost + stepped.late, len(measured)):
                return _judged(stepped, measured, cycles, wished)
            repeats += 1
        except Unobserved as missed:
            if missed.sensor in observed:
                raise KheperaError(f"the task {task.name} cannot look at `{missed.sensor}`.") from None
            task.observed |= {missed.sensor}
    in_a_row = f"{MOST_REPEATS + 1} epochs in a row"
    if stepped.late > stepped.lost:
        raise Refused(
            "slow",
            f"in {in_a_row}, over {MOST_LOST:.0%} of the steps came too late for their tick. "
            "The controller's step and the task's `update` and `ends` have to fit within a tick.",
        )
    raise Refused("noisy", f"{in_a_row} lost over {MOST_LOST:.0%} of their readings. Check the cable.")


def _judged(stepped: SteppedRobot, measured: list[bool], cycles: int, wished: Collection[str]) -> Scored:
    task, episode = stepped.task, stepped.episode.so_far(cycles)
    by_cycle = isinstance(task.task, OfACycle)  # lost cycles are then left out, as in the daemon
    fitness = task.reward(episode)[0, measured].mean() if by_cycle else task.fitness(episode)[0]
    success = task.success(episode) if "success" in wished else None
    descriptor = task.descriptor(episode)[0].tolist() if "descriptor" in wished else None
    return Scored(float(fitness), stepped.lost, None if success is None else bool(success[0]), descriptor)

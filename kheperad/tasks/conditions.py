"""The tables of an experiment that say where and how a controller is tried."""

from enum import IntEnum

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from kheperad.api import Arena, KheperaError, Physics, Robot
from kheperad.robots.hardware import Hardware
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.episode import FITNESS, TOP_SPEED_MM_S, Fitness, Trial
from kheperad.tasks.functions import OfACycle
from kheperad.tasks.loading import OwnTask, TaskTable, checked


class Conditions(Struct, frozen=True, forbid_unknown_fields=True):
    robot: Hardware = Hardware()
    physics: Physics = Physics()
    arena: Arena = Arena()
    trial: Trial = Trial()
    task: TaskTable | None = None
    """With none it is the paper's, by `trial.fitness`."""

    def __post_init__(self) -> None:
        if (self.physics.delay_s or 0) >= self.trial.period_s:
            raise ValueError("physics.delay_s must be shorter than trial.period_s")

    def checked_task(self, fitness: Fitness | None = None, task: OwnTask | None = None) -> CheckedTask:
        """A `task`, or a `fitness` of one cycle, replaces the experiment's own."""
        if fitness and task:
            raise KheperaError("pass either `fitness` or `task`, and not both.")
        if task:
            return checked(task)
        if self.task and not fitness:
            return self.task.task()
        name = getattr(fitness, "__name__", "unnamed") if fitness else self.trial.fitness
        return CheckedTask(OfACycle(fitness or FITNESS[self.trial.fitness]), name)

    def fitness_identity(self, own_name: str | None = None) -> tuple[str, str]:
        """The function's name with all that changes what it computes, and the hash of its file."""
        task, trial = self.task, self.trial
        name = own_name or (trial.fitness if task is None else task.name if task.file else task.name.lower())
        settings = dict(sorted(task.options.items())) if task else {}
        if trial.top_speed_mm_s != TOP_SPEED_MM_S:
            settings["top_speed_mm_s"] = trial.top_speed_mm_s
        name = ", ".join([name, *(f"{key}={value!r}" for key, value in settings.items())])
        return name, (task and task.sha256) or ""

    def described_robot(self, task: CheckedTask | None = None) -> Robot:
        """With the inputs that `task` gives, if it is named."""
        robot = self.robot.described(self.trial.period_s)
        return replace(robot, task_inputs=tuple(task.task.keeps)) if task else robot


class Stream(IntEnum):
    """Each use of chance has a stream of its own. Stored runs depend on these numbers."""

    STRIPES = 0
    BREEDING = 1
    TRIALS = 2
    ORDER = 3
    UNSEEN = 4
    SCENES = 5
    ROBOTS = 6


def stream(seed: int, use: Stream, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(use, *key)))

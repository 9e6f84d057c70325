"""The tables of an experiment that say where and how a controller is tried."""

from enum import IntEnum
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from kheperad.api import Robot
from kheperad.robots.kteam.cameras import Turret
from kheperad.robots.kteam.plan import Line
from kheperad.sim.arena import Arena
from kheperad.sim.world import Physics
from kheperad.tasks.episode import TOP_SPEED_MM_S, FitnessName, cycles_in


class Hardware(Struct, frozen=True, forbid_unknown_fields=True):
    model: str = "khepera"
    camera: str | Turret = "none"
    baud: Annotated[int, Meta(ge=300)] | None = None

    def __post_init__(self) -> None:
        self.line()

    def line(self) -> Line:
        return Line.described(self.model, self.baud, self.camera)


class Trial(Struct, frozen=True, forbid_unknown_fields=True):
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 2
    seconds: Annotated[float, Meta(gt=0, le=3600)] = 30.0
    fitness: FitnessName = "explicit"
    top_speed_mm_s: Annotated[float, Meta(gt=0, le=10_000)] = TOP_SPEED_MM_S
    period_s: Annotated[float, Meta(ge=0.001, le=10)] = 0.1
    reset: str = "braitenberg"

    def cycles(self, seconds: float) -> int:
        return cycles_in(seconds, self.period_s)


class Conditions(Struct, frozen=True, forbid_unknown_fields=True):
    robot: Hardware = Hardware()
    physics: Physics = Physics()
    arena: Arena = Arena()
    trial: Trial = Trial()

    def __post_init__(self) -> None:
        if (self.physics.delay_s or 0) >= self.trial.period_s:
            raise ValueError("physics.delay_s must be shorter than trial.period_s")

    def described_robot(self) -> Robot:
        line = self.robot.line()
        return line.model.robot(line.optics, self.trial.period_s)


class Stream(IntEnum):
    """Each use of chance has a stream of its own. Stored runs depend on these numbers."""

    STRIPES = 0
    BREEDING = 1
    TRIALS = 2
    ORDER = 3
    UNSEEN = 4


def stream(seed: int, use: Stream, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(use, *key)))

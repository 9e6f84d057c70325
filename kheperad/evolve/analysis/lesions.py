"""What a controller loses when one of its inputs or neurons is silenced."""

from collections.abc import Collection
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kheperad.api import Inputs, Source, registry
from kheperad.api.blocks import controller_of
from kheperad.api.errors import blaming
from kheperad.api.genome import Genome
from kheperad.evolve.scoring.intervals import mean_interval
from kheperad.evolve.scoring.rollouts import Build, unseen_trials
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.conditions import Conditions

Kind = Literal["input", "neuron"]


class Lesion(Struct, frozen=True):
    name: str
    kind: Kind
    fitness: float
    loss: float
    """The intact controller's fitness less this one."""
    loss_interval: tuple[float, float] | None
    """95%, from the losses in single trials."""
    success: float | None


def lesions(
    source: Source, conditions: Conditions, task: CheckedTask, trials: int = 200, seed: int = 0
) -> list[Lesion]:
    """The greatest loss first. Each meets the trials of `assess`. Only an `Encoding` can name neurons."""
    robot = conditions.described_robot(task)
    inputs = Inputs(registry.build(source, robot, seed).needs, robot).names

    def scores(silenced: Collection[int] = (), build: Build | None = None) -> tuple[NDArray[Any], float | None]:
        parts = unseen_trials(source, conditions, task, trials, seed, silenced=silenced, build=build)
        fitness, success = zip(*((part.fitness, part.success) for part in parts), strict=True)
        return np.concatenate(fitness), float(np.concatenate(success).mean()) if task.has_success else None

    def lesion(name: str, fitness: NDArray[Any], success: float | None) -> Lesion:
        kind: Kind = "input" if name in inputs else "neuron"
        losses = intact - fitness
        return Lesion(name, kind, float(fitness.mean()), float(losses.mean()), mean_interval(losses), success)

    intact, builds = scores()[0], _without_each_neuron(source, conditions, task)
    found = [lesion(name, *scores([index])) for index, name in enumerate(inputs) if name not in builds]
    found += [lesion(name, *scores(build=build)) for name, build in builds.items()]
    return sorted(found, key=lambda one: -one.loss)


def _without_each_neuron(source: Source, conditions: Conditions, task: CheckedTask) -> dict[str, Build]:
    if (evolved := registry.evolved(source, conditions.described_robot(task))) is None:
        return {}

    def builder(genome: Genome) -> Build:
        return lambda robot, seed: controller_of(evolved.encoding, genome, seed)

    with blaming():
        return {name: builder(genome) for name, genome in evolved.encoding.lesions(evolved.genome.copy()).items()}

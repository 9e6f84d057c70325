"""Runs episodes from start to end, and has the task judge them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kheperad.api import Controller, Episode, KheperaError
from kheperad.api.blocks import Array, Batch, StepController
from kheperad.api.controller import checked_wheels
from kheperad.api.errors import located
from kheperad.sim import cycles
from kheperad.sim.scenes import Scenes
from kheperad.sim.simulator import Episodes, Simulator
from kheperad.sim.stepping import Watch, step_through
from kheperad.tasks.checked import Unobserved
from kheperad.tasks.episode import extrapolated
from kheperad.tasks.functions import OfACycle

Controllers = Callable[[], Batch | Sequence[Controller]]
"""Makes fresh ones, one for each episode."""


@dataclass
class Outcomes:
    """One entry per episode."""

    fitness: NDArray[np.float64]
    cycles: NDArray[Any]
    collisions: NDArray[Any]
    stuck_cycles: NDArray[Any]
    reset_cycles: NDArray[Any]
    episodes: Episode | None = None
    success: NDArray[np.bool_] | None = None
    descriptors: NDArray[np.float64] | None = None


def rehearse(controller: Controller, simulator: Simulator) -> None:
    """Compiled code has no bounds checks, so a `step` is first taken as plain Python."""
    if isinstance(controller, StepController):
        snapshot = controller.snapshot()
        try:
            with np.errstate(all="ignore"):
                checked_wheels(np.nan_to_num(controller.step(simulator.senses.inputs.blank())))  # type: ignore[arg-type]
        except Exception as error:
            raise located(error) from error
        controller.restore(snapshot)


def simulate(
    simulator: Simulator,
    scenes: Scenes,
    bodies: Array,
    scene: ArrayLike,
    controllers: Controllers,
    seconds: float,
    give_up_below: float | None = None,
    wanted: Sequence[str] = (),
    watch: Watch | None = None,
) -> Outcomes:
    """`wanted` may hold `episodes`, `success` and `descriptors`. Only a fitness of single cycles is given up."""
    task, length = simulator.task, simulator.trial.cycles(seconds)
    in_loop = isinstance(task.task, OfACycle)
    while True:
        try:
            episodes = Episodes(simulator, scenes, bodies, scene, 0 if in_loop and not wanted else length)
            drive = _driver(episodes, controllers(), watch)
            if in_loop:
                outcomes = _scored_in_loop(episodes, drive, length, None if wanted else give_up_below)
                outcomes.episodes = episodes.so_far() if wanted else None
            else:
                drive(length)
                outcomes = _judged(episodes)
            if outcomes.episodes and "success" in wanted:
                outcomes.success = task.success(outcomes.episodes)
            if outcomes.episodes and "descriptors" in wanted:
                outcomes.descriptors = task.descriptor(outcomes.episodes)
        except Unobserved as missed:
            if missed.sensor in task.observed:
                raise KheperaError(f"a simulated sensor cannot look at `{missed.sensor}`.") from None
            task.observed |= {missed.sensor}
        else:
            return outcomes


def _driver(episodes: Episodes, made: Batch | Sequence[Controller], watch: Watch | None) -> Callable[[int], None]:
    if isinstance(made, Batch):
        return lambda count: episodes.run(made, count)
    return lambda count: step_through(episodes, made, count, watch)


def _judged(episodes: Episodes) -> Outcomes:
    whole = episodes.so_far()
    lengths = whole.running.sum(axis=1, dtype=np.int32)
    collisions, stuck = (episodes.record.at(name, lengths - 1) for name in ("collisions", "stuck_cycles"))
    fitness = episodes.simulator.task.fitness(whole)
    return Outcomes(fitness, lengths, collisions, stuck, episodes.row(cycles.RESET_CYCLES), whole)


def _scored_in_loop(episodes: Episodes, drive: Callable[[int], None], length: int, bar: float | None) -> Outcomes:
    stretch = length if bar is None else episodes.simulator.trial.give_up_cycles
    totals, going, before = np.zeros((4, episodes.count)), np.ones(episodes.count, bool), np.zeros(episodes.count)
    while episodes.cycles < length and going.any():
        drive(count := min(stretch, length - episodes.cycles))
        mean = episodes.sums.ravel()[: episodes.count] / episodes.cycles
        if not np.isfinite(mean).all():
            raise KheperaError("the fitness function returned something that is not a finite number.")
        lately, before = (mean * episodes.cycles - before) / count, mean * episodes.cycles
        fitness = extrapolated(mean, episodes.cycles, lately, length)
        counts = episodes.row(cycles.COLLISIONS), episodes.row(cycles.STUCK)
        totals[:, going] = np.stack([fitness, np.full(episodes.count, episodes.cycles), *counts])[:, going]
        going &= bar is None or lately >= bar
    return Outcomes(totals[0], totals[1], totals[2], totals[3], episodes.row(cycles.RESET_CYCLES))

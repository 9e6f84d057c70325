"""Scores genomes in the batch simulator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.batch import Batch
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.scoring.rounds import Deliver, Result, Round
from kheperad.evolve.search.genetic import Genomes, as_text
from kheperad.sim.conditions import Stream, stream
from kheperad.sim.robots import unplaced
from kheperad.sim.simulator import Epochs, Simulator, refuse_unless_compilable
from kheperad.tasks.episode import GIVE_UP_S, Fitness, extrapolated

EPOCHS_AT_ONCE = 2048
"""Bounds memory, however large the population."""


class SimulatedScorer:
    def __init__(self, experiment: Experiment, seed: int, fitness: Fitness | None = None, jobs: int = 1) -> None:
        self._trial, self._variation, self._seed = experiment.trial, experiment.variation, seed
        self._encoding = experiment.encoding()
        refuse_unless_compilable(self._encoding.needs)
        paints = [stream(seed, Stream.STRIPES)]  # as on a virtual robot with that seed
        paints += [stream(seed, Stream.STRIPES, k) for k in range(1, self._variation.stripe_sets)]
        self._simulator = Simulator(experiment, self._encoding.needs, paints, fitness, jobs)
        Epochs(self._simulator, unplaced(np.zeros(1, np.uint32)), 1)  # a hopeless arena fails now, not in mid-run

    def _luck(self, round_: Round, individuals: int) -> list[NDArray[Any]]:
        """For each individual and epoch: the controller's seed, then the arguments of `unplaced`."""
        random, varied = stream(self._seed, Stream.TRIALS, *round_.key), self._variation
        shape = (1 if varied.shared else individuals, round_.epochs)
        body_seeds, brain_seeds = random.integers(2**32, size=(2, *shape), dtype=np.uint32)
        luck = [brain_seeds, body_seeds, random.integers(varied.stripe_sets, size=shape)]
        luck += [random.uniform(*span, shape) for span in (varied.black, varied.white, varied.noise)]
        return [np.repeat(values, individuals, axis=0) for values in luck] if varied.shared else luck

    def score(self, round_: Round, genomes: Genomes, wanted: Sequence[int], deliver: Deliver) -> None:
        luck, period_s = self._luck(round_, len(genomes)), self._trial.period_s
        at_once = max(1, EPOCHS_AT_ONCE // round_.epochs)
        for first in range(0, len(wanted), at_once):
            rows = np.array(wanted[first : first + at_once])
            brain_seeds, *bodies = (values[rows].ravel() for values in luck)
            epochs = Epochs(self._simulator, unplaced(*bodies), len(brain_seeds))
            totals = self._run(epochs, self._encoding.batch(genomes[rows], brain_seeds), round_)
            fitness, cycles, collisions, reset_cycles = totals.reshape(4, len(rows), -1).sum(2)
            figures = fitness / round_.epochs, (cycles + reset_cycles) * period_s, collisions * 60 / (cycles * period_s)
            columns = zip(rows.tolist(), as_text(genomes[rows]), *np.round(figures, 6).tolist(), strict=True)
            deliver(
                [
                    Result(round_.generation, round_.purpose, row, bits, score, robot_s, round_.heat, rate)
                    for row, bits, score, robot_s, rate in columns
                ]
            )

    def _run(self, epochs: Epochs, batch: Batch, round_: Round) -> NDArray[np.float64]:
        """For each epoch: its fitness, cycles, collisions, and cycles of reset."""
        cycles = self._trial.cycles(round_.seconds)
        stretch = cycles if round_.give_up_below is None else self._trial.cycles(GIVE_UP_S)
        totals, going, before = np.zeros((4, epochs.count)), np.ones(epochs.count, bool), np.zeros(epochs.count)
        while epochs.cycles < cycles and going.any():
            epochs.run(batch, length := min(stretch, cycles - epochs.cycles))
            so_far = epochs.outcomes()
            lately = (so_far.fitness * so_far.cycles - before) / length
            fitness = extrapolated(so_far.fitness, so_far.cycles, lately, cycles)
            now = np.stack([fitness, np.full(epochs.count, so_far.cycles), so_far.collisions, so_far.reset_cycles])
            totals[:, going] = now[:, going]
            going &= round_.give_up_below is None or lately >= round_.give_up_below
            before = so_far.fitness * so_far.cycles
        return totals

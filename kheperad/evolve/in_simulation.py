"""Scores genomes in the batch simulator."""

from collections.abc import Sequence

import numpy as np

from kheperad.evolve.experiment import Experiment
from kheperad.evolve.genetic import Genomes, as_text
from kheperad.evolve.scoring import Deliver, Result, Round
from kheperad.fitness import Fitness
from kheperad.sim.conditions import Stream, stream
from kheperad.sim.robots import unplaced
from kheperad.sim.simulator import Epochs, Simulator

EPOCHS_AT_ONCE = 2048
"""Bounds memory, however large the population."""


class SimulatedScorer:
    def __init__(self, experiment: Experiment, seed: int, fitness: Fitness | None = None, jobs: int = 1) -> None:
        self._trial, self._seed = experiment.trial, seed
        self._encoding = experiment.encoding()
        self._simulator = Simulator(experiment, self._encoding.needs, [stream(seed, Stream.STRIPES)], fitness, jobs)
        Epochs(self._simulator, unplaced(np.zeros(1, np.uint32)), 1)  # a hopeless arena fails now, not in mid-run

    def score(self, round_: Round, genomes: Genomes, wanted: Sequence[int], deliver: Deliver) -> None:
        random = stream(self._seed, Stream.TRIALS, *round_.key)
        seeds = random.integers(2**32, size=(2, len(genomes), round_.epochs), dtype=np.uint32)
        cycles, period_s = self._trial.cycles(round_.seconds), self._trial.period_s
        at_once = max(1, EPOCHS_AT_ONCE // round_.epochs)
        for first in range(0, len(wanted), at_once):
            rows = list(wanted[first : first + at_once])
            chosen, (body_seeds, brain_seeds) = genomes[rows], seeds[:, rows].reshape(2, -1)
            epochs = Epochs(self._simulator, unplaced(body_seeds), len(body_seeds))
            epochs.run(self._encoding.batch(np.repeat(chosen, round_.epochs, axis=0), brain_seeds), cycles)
            outcomes = epochs.outcomes()
            totals = np.stack([outcomes.fitness, outcomes.reset_cycles + cycles, outcomes.collisions])
            scales = [[1 / round_.epochs], [period_s], [60 / (round_.epochs * cycles * period_s)]]
            figures = (totals.reshape(3, len(rows), -1).sum(2) * scales).round(6).tolist()
            deliver(
                [
                    Result(round_.generation, round_.purpose, row, text, fitness, robot_s, round_.heat, collisions)
                    for row, text, fitness, robot_s, collisions in zip(rows, as_text(chosen), *figures, strict=True)
                ]
            )

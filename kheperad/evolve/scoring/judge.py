"""The ask/tell door: any optimiser asks for genomes to be scored, in the simulator or on robots."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kheperad.api.errors import KheperaError
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.runs.progress import PrintedProgress
from kheperad.evolve.scoring.rounds import Fleet, NoRobotLeft, Result, Round, Scorer
from kheperad.evolve.search.genetic import Genomes
from kheperad.host import clock
from kheperad.host.files import write_whole
from kheperad.tasks.episode import Fitness


def make_scorer(
    experiment: Experiment,
    seed: int,
    fleet: Fleet,
    fitness: Fitness | None,
    jobs: int | None,
    say: Callable[[str], None],
) -> Scorer:
    if fleet.sockets and jobs:
        raise KheperaError("jobs are cores to simulate on, and would change nothing on robots. Leave them out.")
    if fleet.sockets:
        from kheperad.evolve.scoring.on_robots import RobotScorer

        return RobotScorer(experiment, seed, fleet, fitness, say)
    from kheperad.evolve.scoring.in_simulation import SimulatedScorer

    return SimulatedScorer(experiment, seed, fitness, jobs or len(os.sched_getaffinity(0)))


class Judge:
    """A genome is a row of `bits` zeros and ones. `from_reals` makes one from `genes` numbers in -1..1."""

    def __init__(
        self,
        experiment: Experiment,
        seed: int = 0,
        *,
        sockets: Sequence[str | Path] = (),
        fitness: Fitness | None = None,
        jobs: int | None = None,
    ) -> None:
        began = clock.now()
        if paths := list(map(str, sockets)):
            from kheperad.evolve.scoring.on_robots import fitted_to_robots

            experiment = fitted_to_robots(experiment, paths)
        self._experiment, self._encoding, model = experiment, experiment.encoding(), experiment.described_robot().model
        self._scorer = make_scorer(experiment, seed, Fleet(paths, model, began), fitness, jobs, PrintedProgress().note)
        self._rounds = 0
        self.bits, self.genes = self._encoding.bits, self._encoding.genes
        self.robot_s = 0.0
        """The robot time that all scoring so far took, or would have taken."""

    def from_reals(self, reals: ArrayLike) -> Genomes:
        rows = _rows(reals, self.genes)
        if not np.isfinite(rows).all():
            raise KheperaError("a genome's numbers must be finite.")
        return self._encoding.from_reals(rows.astype(np.float64))

    def score(self, genomes: ArrayLike, epochs: int | None = None) -> NDArray[np.float64]:
        """One fitness per row, in fresh epochs. Higher is better."""
        checked, trial = self._checked(genomes), self._experiment.trial
        self._rounds += 1
        fitness = np.zeros(len(checked))

        def deliver(results: list[Result]) -> None:
            for result in results:
                fitness[result.individual] = result.fitness
                self.robot_s += result.robot_s

        round_ = Round(self._rounds, "search", epochs or trial.epochs, trial.seconds)
        try:
            self._scorer.score(round_, checked, range(len(checked)), deliver)
        except NoRobotLeft as error:
            raise KheperaError(f"{error} To go on, make a new Judge.") from error
        return fitness

    def save(self, genome: ArrayLike, path: str | Path) -> None:
        """As a file that `kheperactl load` and `khepera-evolve test` take."""
        origin = {"experiment": self._experiment.tables()}
        write_whole(Path(path), self._encoding.file(self._checked(genome)[0], origin))

    def _checked(self, genomes: ArrayLike) -> Genomes:
        rows = _rows(genomes, self.bits)
        if not ((rows == 0) | (rows == 1)).all():
            raise KheperaError("a genome holds only zeros and ones. For real numbers, use from_reals().")
        return rows.astype(np.uint8)


def _rows(values: ArrayLike, width: int) -> NDArray[Any]:
    rows = np.atleast_2d(values)
    if rows.ndim != 2 or rows.shape[1] != width:
        raise KheperaError(f"expected rows of {width} numbers, not an array of shape {rows.shape}.")
    return rows

"""The ask/tell door: any optimiser asks for genomes to be scored, in the simulator or on robots."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kheperad.api import Bits
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Genomes
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.runs.progress import PrintedProgress
from kheperad.evolve.scoring.rounds import Fleet, NoRobotLeft, Result, Round, Scorer
from kheperad.host import clock
from kheperad.host.files import write_whole
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.episode import Fitness
from kheperad.tasks.loading import OwnTask


def make_scorer(
    experiment: Experiment,
    seed: int,
    fleet: Fleet,
    task: CheckedTask,
    jobs: int | None,
    say: Callable[[str], None],
) -> Scorer:
    if fleet.sockets and jobs:
        raise KheperaError("jobs are cores to simulate on, and would change nothing on robots. Leave them out.")
    if fleet.sockets:
        from kheperad.evolve.scoring.on_robots import RobotScorer

        return RobotScorer(experiment, seed, fleet, task, say)
    from kheperad.evolve.scoring.in_simulation import SimulatedScorer

    return SimulatedScorer(experiment, seed, task, jobs or len(os.sched_getaffinity(0)))


@dataclass(frozen=True)
class Scores:
    """A row for each genome. Each is the mean over its epochs."""

    fitness: NDArray[np.float64]
    descriptors: NDArray[np.float64]
    """How it behaved, as the task says. They have no columns where a robot cannot tell them."""


class Judge:
    """Scores genomes for an optimiser of your own, in the simulator or on robots.

    A genome is a row of `space.size` bits or real numbers. `from_reals` makes one from `genes` numbers.
    """

    def __init__(
        self,
        experiment: Experiment,
        seed: int = 0,
        *,
        sockets: Sequence[str | Path] = (),
        fitness: Fitness | None = None,
        task: OwnTask | None = None,
        jobs: int | None = None,
    ) -> None:
        began, self._task = clock.now(), experiment.checked_task(fitness, task)
        if paths := list(map(str, sockets)):
            from kheperad.evolve.scoring.on_robots import fitted_to_robots

            experiment = fitted_to_robots(experiment, paths, self._task)
        self._experiment, self._encoding, model = (
            experiment,
            experiment.encoding(self._task),
            experiment.described_robot().model,
        )
        self._scorer = make_scorer(
            experiment, seed, Fleet(paths, model, began), self._task, jobs, PrintedProgress().note
        )
        self._rounds = 0
        self.space, self.genes = self._encoding.space, self._encoding.genes
        self.bits = self.space.size
        self.robot_s = 0.0
        """The robot time that all scoring so far took, or would have taken."""

    def from_reals(self, reals: ArrayLike) -> Genomes:
        rows = _rows(reals, self.genes)
        if not np.isfinite(rows).all():
            raise KheperaError("a genome's numbers must be finite.")
        return self._encoding.from_reals(rows.astype(np.float64))

    def score(self, genomes: ArrayLike, epochs: int | None = None) -> NDArray[np.float64]:
        """One fitness per row, in fresh epochs. Higher is better."""
        return np.array([result.fitness for result in self._results(genomes, epochs, None, describe=False)])

    def evaluate(self, genomes: ArrayLike, seed: int | None = None, epochs: int | None = None) -> Scores:
        """Also gives descriptors. With a `seed`, a simulated genome in the same row meets the same epochs again."""
        if seed is not None and seed < 0:
            raise KheperaError(f"a seed must be 0 or more, not {seed}.")
        results = self._results(genomes, epochs, seed, describe=True)
        descriptors = np.array([result.descriptor or () for result in results], float)
        return Scores(np.array([result.fitness for result in results]), descriptors)

    def _results(self, genomes: ArrayLike, epochs: int | None, seed: int | None, describe: bool) -> list[Result]:
        checked, trial, results = self._checked(genomes), self._experiment.trial, list[Result]()
        self._rounds += seed is None
        number, heat = (self._rounds, 0) if seed is None else (seed, 1)
        round_ = Round(
            number, "search", epochs or trial.epochs, trial.seconds, heat, describe=describe, spells_genomes=False
        )
        try:
            self._scorer.score(round_, checked, range(len(checked)), results.extend)
        except NoRobotLeft as error:
            raise KheperaError(f"{error} To go on, make a new Judge.") from error
        finally:
            self.robot_s += sum(result.robot_s for result in results)
        return sorted(results, key=lambda result: result.individual)

    def save(self, genome: ArrayLike, path: str | Path) -> None:
        """As a file that `kheperactl load` and `khepera-evolve test` take."""
        write_whole(Path(path), self._experiment.genome_file(self._checked(genome)[0], task=self._task))

    def _checked(self, genomes: ArrayLike) -> Genomes:
        rows = _rows(genomes, self.space.size)
        if not isinstance(self.space, Bits):
            if not (abs(rows) < 1e38).all():
                raise KheperaError("a genome's numbers must be finite.")
            return rows.astype(np.float32)
        if not ((rows == 0) | (rows == 1)).all():
            raise KheperaError("a genome holds only zeros and ones. For real numbers, use from_reals().")
        return rows.astype(np.uint8)


def _rows(values: ArrayLike, width: int) -> NDArray[Any]:
    rows = np.atleast_2d(values)
    if rows.ndim != 2 or rows.shape[1] != width:
        raise KheperaError(f"expected rows of {width} numbers, not an array of shape {rows.shape}.")
    return rows

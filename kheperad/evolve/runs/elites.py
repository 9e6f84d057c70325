"""The elites that a run of novelty search or MAP-Elites has stored. None of this needs pyribs."""

from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from kheperad.api.errors import KheperaError
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.evolve.search.archive import Archive
from kheperad.host.files import write_whole
from kheperad.tasks.loading import OwnTask


class Elite(Struct, frozen=True):
    cell: int
    fitness: float
    """In the epochs that won it its place, so partly luck."""
    generation: int
    descriptor: list[float]


def _listed(archive: Archive) -> list[Elite]:
    columns = archive.cells, archive.fitness, archive.generations, archive.descriptors
    return list(map(Elite, *(column.tolist() for column in columns)))


def as_csv(archive: Archive) -> bytes:
    rows = [["cell", "fitness", "generation", *(f"descriptor_{k + 1}" for k in range(len(archive.ranges)))]]
    rows += [list(map(str, (e.cell, e.fitness, e.generation, *e.descriptor))) for e in _listed(archive)]
    return "".join(",".join(row) + "\n" for row in rows).encode()


class Elites:
    """The archive in a run's directory, from which any elite can be saved. The run need not have ended."""

    def __init__(self, out: str | Path) -> None:
        self._directory = RunDirectory(out)
        stored = self._directory.checkpoint()
        if (archive := Archive.of(stored.state if stored else {})) is None:
            raise KheperaError(
                f'{out}: has no archive. A run with search.algorithm = "novelty" or "map-elites" has one from its '
                "first generation on."
            )
        self.archive, self.all = archive, _listed(archive)

    def best(self, count: int = 1) -> list[Elite]:
        return sorted(self.all, key=lambda elite: -elite.fitness)[:count]

    def in_cell(self, cell: int) -> Elite:
        return self.all[self._row(cell)]

    def nearest(self, descriptor: ArrayLike) -> Elite:
        """Each number counts as a share of its range."""
        wanted, ranges = np.atleast_1d(np.asarray(descriptor, float)), self.archive.ranges
        if wanted.shape != (len(ranges),) or not np.isfinite(wanted).all():
            spans = "; ".join(f"{low:g} to {high:g}" for low, high in ranges)
            raise KheperaError(f"{self._directory.path}: a descriptor is {len(ranges)} finite numbers here: {spans}.")
        return self.all[int((((self.archive.descriptors - wanted) / np.ptp(ranges, axis=1)) ** 2).sum(axis=1).argmin())]

    def save(self, elite: Elite, path: str | Path, task: OwnTask | None = None) -> None:
        """As a genome file. A run that was given its `task` from Python needs it again."""
        directory, settings = self._directory, self._directory.settings()
        settings.refuse_another_task(task, directory.path)
        experiment = directory.experiment(settings)
        origin = {
            "run": f"{settings.name}, seed {settings.seed}, found in generation {elite.generation}",
            "elite": f"cell {elite.cell}, descriptor {elite.descriptor}, fitness {elite.fitness:g}",
        }
        genome = self.archive.genomes[self._row(elite.cell)]
        write_whole(Path(path), experiment.genome_file(genome, origin, experiment.checked_task(task=task)))

    def _row(self, cell: int) -> int:
        if cell not in (cells := self.archive.cells.tolist()):
            raise KheperaError(f"{self._directory.path}: cell {cell} has no elite. archive.csv lists those that have.")
        return int(cells.index(cell))

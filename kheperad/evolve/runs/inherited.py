"""The first generation of a run that starts from another's genomes."""

from pathlib import Path

import numpy as np

from kheperad.api import KheperaError, Source
from kheperad.api.genome import Space
from kheperad.api.genome_file import as_text, from_text
from kheperad.api.settings import read_bytes
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.tasks.checked import CheckedTask


def inherited(origin: Path, experiment: Experiment, task: CheckedTask) -> list[str]:
    """From a run's last generation or a file with a genome on each line. They are repeated if there are too few."""
    if origin.is_file():
        genomes = _listed(origin, experiment.encoding(task).space)
    else:
        genomes = _last_of(RunDirectory(origin), experiment, task)
    return [genomes[index % len(genomes)] for index in range(experiment.search.population)]


def _last_of(earlier: RunDirectory, experiment: Experiment, task: CheckedTask) -> list[str]:
    theirs = earlier.experiment(earlier.settings(), read_task=False)
    genomes = [result.genome for result in earlier.last_population()]
    best = theirs.genome_file(from_text(genomes[:1], theirs.encoding(task).space)[0], task=task)
    experiment.genome_in(Source(str(earlier.path), best), task)  # refuses another network
    return genomes


def _listed(file: Path, space: Space) -> list[str]:
    genomes = []
    for number, line in enumerate(read_bytes(file, 2**27).decode("utf-8-sig", "replace").splitlines(), 1):
        if text := "".join(line.split()):
            if not _is_genome(text, space):
                raise KheperaError(
                    f"{file}, line {number}: is not one of this network's genomes, as results.jsonl writes them. "
                    "To start from a run, pass its directory."
                )
            genomes.append(text)
    if not genomes:
        raise KheperaError(f"{file}: the file is empty.")
    return genomes


def _is_genome(text: str, space: Space) -> bool:
    try:
        genome = from_text([text], space)
    except ValueError:
        return False
    in_range = np.isfinite(genome) if genome.dtype.kind == "f" else genome <= 1
    return genome.shape[1] == space.size and bool(in_range.all()) and as_text(genome) == [text]

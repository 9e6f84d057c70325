"""The paper's genetic algorithm."""

import numpy as np
from numpy.typing import NDArray

from kheperad.api.genome import Genomes
from kheperad.evolve.experiment import Search


def ranked(fitness: NDArray[np.float64]) -> NDArray[np.intp]:
    """Best first. Ties keep their order."""
    return np.argsort(-fitness, kind="stable")


def breed(ranking: Genomes, search: Search, random: np.random.Generator) -> Genomes:
    """The next generation, from this one in order of merit. The elite come first, unchanged."""
    count, bits = search.population - search.elite, ranking.shape[1]
    pairs = ranking[random.integers(search.parent_count, size=(2, -(-count // 2)))]
    cuts = np.where(
        random.random(pairs.shape[1]) < search.crossover, random.integers(1, max(2, bits), pairs.shape[1]), bits
    )
    children = np.where(np.arange(bits) < cuts[:, None], pairs, pairs[::-1]).swapaxes(0, 1).reshape(-1, bits)[:count]
    mutated = random.random(children.shape, np.float32) < search.mutation
    if children.dtype.kind == "f":
        children = children + mutated * np.float32(search.sigma) * random.standard_normal(children.shape, np.float32)
    else:
        children = children ^ mutated
    return np.concatenate([ranking[: search.elite], children])

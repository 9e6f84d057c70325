"""The paper's genetic algorithm."""

import numpy as np
from numpy.typing import NDArray

from kheperad.evolve.experiment import Search

Genomes = NDArray[np.uint8]
"""One row of bits per individual."""


def ranked(fitness: NDArray[np.float64]) -> NDArray[np.intp]:
    """Best first. Ties keep their order."""
    return np.argsort(-fitness, kind="stable")


def breed(ranking: Genomes, search: Search, random: np.random.Generator) -> Genomes:
    """The next generation, from this one in order of merit. The elite come first, unchanged."""
    count, bits = search.population - search.elite, ranking.shape[1]
    pairs = ranking[random.integers(search.parent_count, size=(2, -(-count // 2)))]
    cuts = np.where(random.random(pairs.shape[1]) < search.crossover, random.integers(1, bits, pairs.shape[1]), bits)
    children = np.where(np.arange(bits) < cuts[:, None], pairs, pairs[::-1]).swapaxes(0, 1).reshape(-1, bits)[:count]
    children = children ^ (random.random(children.shape, np.float32) < search.mutation)
    return np.concatenate([ranking[: search.elite], children])


def as_text(genomes: Genomes) -> list[str]:
    text, bits = (genomes + np.uint8(ord("0"))).tobytes().decode(), genomes.shape[1]
    return [text[start : start + bits] for start in range(0, len(text), bits)]


def from_text(texts: list[str]) -> Genomes:
    return np.frombuffer("".join(texts).encode(), np.uint8).reshape(len(texts), -1) - np.uint8(ord("0"))

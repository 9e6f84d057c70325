"""The paper's genetic algorithm."""

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Bits
from kheperad.api.genome import Genomes
from kheperad.evolve.experiment import Search
from kheperad.evolve.search.optimiser import Optimiser, Problem, Scored, State


def ranked(fitness: NDArray[np.float64]) -> NDArray[np.intp]:
    """Best first. Ties keep their order."""
    return np.argsort(-fitness, kind="stable")


def offspring(parents: Genomes, count: int, search: Search, random: np.random.Generator) -> Genomes:
    """Each parent is as likely as any other."""
    bits = parents.shape[1]
    pairs = parents[random.integers(len(parents), size=(2, -(-count // 2)))]
    cuts = np.where(
        random.random(pairs.shape[1]) < search.crossover, random.integers(1, max(2, bits), pairs.shape[1]), bits
    )
    children = np.where(np.arange(bits) < cuts[:, None], pairs, pairs[::-1]).swapaxes(0, 1).reshape(-1, bits)[:count]
    mutated = random.random(children.shape, np.float32) < search.mutation
    if children.dtype.kind == "f":
        steps = np.float32(search.sigma) * random.standard_normal(children.shape, np.float32)
        return np.asarray(children + mutated * steps)
    return np.asarray(children ^ mutated)


def breed(ranking: Genomes, search: Search, random: np.random.Generator) -> Genomes:
    """The next generation, from this one in order of merit. The elite come first, unchanged."""
    children = offspring(ranking[: search.parent_count], search.population - search.elite, search, random)
    return np.concatenate([ranking[: search.elite], children])


class Genetic(Optimiser):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.has_state = not isinstance(problem.encoding.space, Bits)  # the paper's runs are promised whole

    def ask(self, generation: int) -> Genomes:
        problem = self._problem
        if generation == 1:
            return problem.first_generation()
        return breed(self._ranking, problem.search, problem.random(generation))

    def tell(self, scored: Scored) -> None:
        self._ranking: Genomes = scored.genomes[ranked(scored.merit)]

    def state(self) -> State:
        return {"ranking": self._ranking}

    def restore(self, state: State) -> None:
        self._ranking = state["ranking"]

"""What proposes each generation. Given the same seed and fitness, it proposes the same, so a run can resume."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Bits, Encoding
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Genomes
from kheperad.evolve.experiment import Search
from kheperad.evolve.search.genetic import breed, ranked
from kheperad.tasks.conditions import Stream, stream

AVERAGED_GENERATIONS = 40
MOST_CORRELATED = 100
"""With more genes than this, a whole covariance takes too long to learn, and only its diagonal is."""
OUTSIDE_PENALTY = 0.01
"""Beyond -1..1 a number changes no bit, so something must draw it back."""


class Optimiser(Protocol):
    def ask(self, generation: int) -> Genomes: ...

    def tell(self, genomes: Genomes, fitness: NDArray[np.float64]) -> None: ...


class Genetic:
    def __init__(self, search: Search, encoding: Encoding, seed: int, first: Genomes | None) -> None:
        self._search, self._space, self._seed, self._ranking = search, encoding.space, seed, first

    def ask(self, generation: int) -> Genomes:
        random = stream(self._seed, Stream.BREEDING, generation)
        if self._ranking is None:
            shape = self._search.population, self._space.size
            if isinstance(self._space, Bits):
                return random.integers(0, 2, shape, np.uint8)
            return random.uniform(-1, 1, shape).astype(np.float32)
        return breed(self._ranking, self._search, random) if generation > 1 else self._ranking

    def tell(self, genomes: Genomes, fitness: NDArray[np.float64]) -> None:
        self._ranking = genomes[ranked(fitness)]


class Cma:
    """From the cmaes library. Individual 0 is a running average of its mean, which evens out the luck."""

    def __init__(self, search: Search, encoding: Encoding, seed: int, first: Genomes | None) -> None:
        from cmaes import CMA, SepCMA

        if first is not None:
            raise KheperaError('a run that starts from a population needs search.algorithm = "genetic".')
        own_seed = int(stream(seed, Stream.BREEDING).integers(2**32))
        genes = max(2, encoding.genes)  # the library needs two
        kind = CMA if genes <= MOST_CORRELATED else SepCMA
        self._cma = kind(np.zeros(genes), search.sigma, seed=own_seed, population_size=search.population - 1)
        self._encoding = encoding
        self._average, self._asked = np.zeros(genes), np.zeros((0, genes))

    def ask(self, generation: int) -> Genomes:
        self._asked = np.array([self._cma.ask() for _ in range(self._cma.population_size)])
        return self._encoding.from_reals(np.vstack([self._average, self._asked])[:, : self._encoding.genes])

    def tell(self, genomes: Genomes, fitness: NDArray[np.float64]) -> None:
        penalty = OUTSIDE_PENALTY * isinstance(self._encoding.space, Bits)
        costs = penalty * (np.maximum(abs(self._asked) - 1, 0) ** 2).mean(1) - fitness[1:]
        self._cma.tell(list(zip(self._asked, costs.tolist(), strict=True)))
        self._average += (self._cma.mean - self._average) / min(AVERAGED_GENERATIONS, 1 + self._cma.generation / 10)


OPTIMISERS: dict[str, Callable[[Search, Encoding, int, Genomes | None], Optimiser]] = {
    "genetic": Genetic,
    "cma": Cma,
}

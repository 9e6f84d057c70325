"""What proposes each generation. Given the same seed and results, it proposes the same, so a run can resume."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Bits, Encoding
from kheperad.api.genome import Genomes
from kheperad.evolve.experiment import Search
from kheperad.tasks.conditions import Stream, stream

State = Mapping[str, NDArray[Any]]
"""Plain arrays, so that reading them takes no library and runs no code."""


@dataclass(frozen=True)
class Problem:
    search: Search
    encoding: Encoding
    seed: int
    first: Genomes | None = None
    """The first generation, if it is not to be random."""
    ranges: Sequence[tuple[float, float]] = ()
    """Of each number in a descriptor, for a search that keeps an archive."""

    def random(self, generation: int) -> np.random.Generator:
        return stream(self.seed, Stream.BREEDING, generation)

    def first_generation(self) -> Genomes:
        if self.first is not None:
            return self.first
        shape = self.search.population, self.encoding.space.size
        if isinstance(self.encoding.space, Bits):
            return self.random(1).integers(0, 2, shape, np.uint8)
        return self.random(1).uniform(-1, 1, shape).astype(np.float32)


@dataclass(frozen=True)
class Scored:
    """A generation, with a row for each individual."""

    generation: int
    genomes: Genomes
    fitness: NDArray[np.float64]
    merit: NDArray[np.float64]
    """What selection goes by: fitness, less the penalty for collisions."""
    descriptors: NDArray[np.float64]


class OtherGenomes(Exception):
    """Stored results are of other genomes than were asked for, and the optimiser has learnt nothing from them."""


class Optimiser(ABC):
    has_state = True
    """Otherwise it resumes only by being told every generation again, so its run keeps every result."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @abstractmethod
    def ask(self, generation: int) -> Genomes: ...

    @abstractmethod
    def tell(self, scored: Scored) -> None: ...

    def winner(self, scored: Scored) -> int:
        """The individual of that generation that may become a finalist."""
        return int(scored.fitness.argmax())

    def favourites(self, count: int) -> Genomes | None:
        """The finalists, if it knows better ones than the last generations have."""
        return None

    def coverage(self) -> float | None:
        """The share of its archive's cells that are filled."""
        return None

    def state(self) -> State:
        """After a `tell`."""
        return {}

    def restore(self, state: State) -> str | None:
        """Returns what the user should know, if the search will not go on exactly as it would have."""
        return None

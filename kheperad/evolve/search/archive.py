"""An archive as it is stored: the fittest genome for each kind of behaviour. Reading one needs no pyribs."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kheperad.api.genome import Genomes
from kheperad.evolve.search.optimiser import State

PREFIX = "archive."
MOST_GRID_AXES = 4
"""A grid with more would have too few steps along each, so its cells lie around random points instead."""


def grid_side(cells: int, axes: int) -> int:
    return max(2, round(cells ** (1 / axes)))


@dataclass(frozen=True)
class Archive:
    """The elites, with a row for each in the order of their cells."""

    cells: NDArray[np.int64]
    genomes: Genomes
    fitness: NDArray[np.float64]
    merit: NDArray[np.float64]
    """Fitness, less the penalty for collisions."""
    descriptors: NDArray[np.float64]
    generations: NDArray[np.int64]
    """In which each was found."""
    ranges: NDArray[np.float64]
    """A row for each number of a descriptor: its lowest and its highest."""
    size: int
    """How many cells there are, filled or not."""

    @classmethod
    def of(cls, state: State) -> Self | None:
        if PREFIX + "cells" not in state:
            return None
        arrays: dict[str, Any] = {field.name: state[PREFIX + field.name] for field in fields(cls)}
        arrays["size"] = int(arrays["size"])
        return cls(**arrays)

    def state(self) -> State:
        return {PREFIX + name: np.asarray(value) for name, value in vars(self).items()}

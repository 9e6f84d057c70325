"""Spends robot time where it decides something: half an epoch for all, then a whole one for contenders.

Either is given up once the robot does no better than standing still.
"""

import numpy as np
from numpy.typing import NDArray

from kheperad.evolve.search.genetic import ranked

MARGIN = 0.01
"""Above what standing still scores."""
FIRST_LOOK = 0.5
"""Of an epoch's length."""
CONTENDERS = 0.5
"""Of the number of parents."""
USUAL_EPOCHS = 0.45
"""Roughly what an individual costs, for telling how much time is left."""


def give_up_below(standing_still: float) -> float:
    return standing_still + MARGIN


def contenders(first_look: NDArray[np.float64], parents: int, bar: float | None) -> list[int]:
    best = ranked(first_look)[: max(2, round(CONTENDERS * parents))]
    return sorted((best if bar is None else best[first_look[best] > bar]).tolist())


def combined(first_look: float, whole: float) -> float:
    return round((FIRST_LOOK * first_look + whole) / (FIRST_LOOK + 1), 6)

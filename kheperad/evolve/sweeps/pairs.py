"""Whether one condition's champions are better than another's, for each pair with the same fitness function."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kheperad.evolve.sweeps.groups import Group

LEVEL = 0.05
MOST_CONDITIONS = 200
"""Of one function. More are not tested, since the pairs grow as their square."""
MOST_EXACT_SEEDS = 25
"""Up to here the exact distribution is used even with ties, where it errs toward no difference. The normal
approximation would call three equal values against three others significant."""


class Pair(Struct, frozen=True):
    """A row of pairs.csv."""

    function: str
    first: str
    second: str
    u: float
    """Mann and Whitney's, of the first."""
    effect: float
    """Vargha and Delaney's A: the chance that a champion of the first beats one of the second. Ties count half."""
    p: float
    p_holm: float


def holm(p: NDArray[np.float64]) -> NDArray[np.float64]:
    order, corrected = np.argsort(p), np.empty_like(p)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def _tested(groups: Sequence[Group]) -> Iterable[tuple[Group, Group, float, float]]:
    from scipy.stats import mannwhitneyu

    fitness = np.array([group.fitness for group in groups])
    method = "exact" if fitness.shape[1] <= MOST_EXACT_SEEDS else "asymptotic"
    for at, first in enumerate(groups[:-1], 1):
        u, p = mannwhitneyu(fitness[at - 1 : at], fitness[at:], axis=1, method=method)
        yield from zip(itertools.repeat(first), groups[at:], u.tolist(), np.nan_to_num(p, nan=1).tolist())


def pairs_of(families: Iterable[Sequence[Group]]) -> list[Pair]:
    """Corrected for the pairs of all families together. Each group has the same number of seeds."""
    tests = [test for groups in families if 1 < len(groups) <= MOST_CONDITIONS for test in _tested(groups)]
    corrected = holm(np.array([p for *_, p in tests], float)).tolist()
    return [
        Pair(first.function, first.label, second.label, u, u / len(first.fitness) ** 2, p, p_holm)
        for (first, second, u, p), p_holm in zip(tests, corrected, strict=True)
    ]


def seeds_needed(pairs: int) -> int:
    """With fewer, not even conditions that never overlap can differ significantly."""
    return next(seeds for seeds in itertools.count(1) if pairs * 2 / math.comb(2 * seeds, seeds) < LEVEL)

"""How sure a least-squares fit is."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from kheperad.evolve.fitting.log import Floats


def errors_of(result: Any, edges: Iterable[int]) -> Floats:
    """A standard error for each value of SciPy's result. It is huge for one that the data leave free.

    The errors of a model that is not quite right go together in neighbouring rows. So it also counts how far
    each value would move without the rows between two `edges`.
    """
    size = np.linalg.norm(result.jac, axis=0) + 1e-9
    slopes = result.jac / size
    information = slopes.T @ slopes + 1e-9 * np.eye(len(size))
    variance = np.diag(np.linalg.inv(information)) * 2 * result.cost / len(result.fun)
    for rows in itertools.starmap(slice, itertools.pairwise(edges)):
        pull = slopes[rows].T @ np.clip(result.fun[rows], -2, 2)
        variance = variance + np.linalg.solve(information - slopes[rows].T @ slopes[rows], pull) ** 2
    return np.asarray(np.sqrt(variance) / size)

"""How sure a least-squares fit is."""

from typing import Any

import numpy as np

from kheperad.evolve.fitting.log import Floats

MISFIT = 3.0
"""The errors of a model that is not quite right go together, so they average out this much less than noise would."""


def errors_of(result: Any) -> Floats:
    """A standard error for each value of SciPy's result. It is huge for one that the data leave free."""
    information = result.jac.T @ result.jac
    size = np.sqrt(np.diag(information)) + 1e-9
    inverse = np.linalg.inv(information / np.outer(size, size) + 1e-9 * np.eye(len(size)))
    return np.asarray(MISFIT * np.sqrt(np.diag(inverse) * 2 * result.cost / len(result.fun)) / size)

"""Compiles a fitness of one cycle, for the loop to call."""

import functools

import numba
import numpy as np

from kheperad.api import KheperaError
from kheperad.sim.cycles import SCORE
from kheperad.sim.kernels.compiling import kernel
from kheperad.tasks import fingerprint
from kheperad.tasks.episode import FITNESS, Fitness


def compiled_fitness(fitness: Fitness) -> Fitness:
    """With the values that its globals and closure have at this moment."""
    return _compiled(fitness, None if fitness in FITNESS.values() else fingerprint.of_code(fitness))


@functools.cache
def _compiled(fitness: Fitness, made_of: str | None) -> Fitness:
    if made_of is None:
        return kernel(SCORE)(fitness)
    try:
        function: Fitness = numba.njit(SCORE, error_model="numpy")(fitness)
    except (numba.core.errors.NumbaError, TypeError) as error:
        raise KheperaError(
            f"the fitness function must take (left, right, proximity) and be plain enough for numba: {error}"
        ) from error
    plain, fast = np.array(fingerprint.probed(fitness)), np.array(fingerprint.probed(function))
    differs = np.isfinite(plain) & ~np.isclose(plain, fast, rtol=1e-4, atol=1e-6)
    if differs.any() and fingerprint.of_values(fitness) != fingerprint.VARIES:
        raise KheperaError(
            "the fitness function gives other values when compiled. numba keeps the first values of the globals "
            "in any function that it calls, so pass those as arguments."
        )
    return function

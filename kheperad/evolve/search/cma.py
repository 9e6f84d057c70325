"""CMA-ES, from the cmaes library. Individual 0 is a running average of its mean, which evens out the luck."""

import numbers
from typing import Any

import cmaes
import numpy as np
from numpy.typing import NDArray

from kheperad.api import Bits, Encoding
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Genome, Genomes
from kheperad.evolve.search.optimiser import Optimiser, OtherGenomes, Problem, Scored, State
from kheperad.tasks.conditions import Stream, stream

AVERAGED_GENERATIONS = 40
MOST_CORRELATED = 100
"""With more genes than this, a whole covariance takes too long to learn, and only its diagonal is."""
OUTSIDE_PENALTY = 0.01
"""Beyond -1..1 a number changes no bit, so something must draw it back."""
OWN = "cmaes."
"""The start of the names under which the library's own variables are stored."""


def _sample(cma: Any) -> NDArray[np.float64]:
    """Bit for bit what calling `cma.ask()` for each individual gives, but with the matrices multiplied only once."""
    normal = cma._rng.randn(cma.population_size, cma.dim)
    if isinstance(cma, cmaes.SepCMA):
        steps = cma._eigen_decomposition() * normal
    else:
        axes, lengths = cma._eigen_decomposition()
        steps = np.array(list(map(axes.dot(np.diag(lengths)).dot, normal)))
    return np.asarray(cma.mean + cma._sigma * steps)


def _numbers_of(genome: Genome, encoding: Encoding) -> NDArray[np.float64]:
    """Those that `from_reals` turns into this genome, if each stands for one gene."""
    reals = np.where(genome, 0.5, -0.5) if isinstance(encoding.space, Bits) else genome.astype(float)
    if encoding.genes != len(genome) or not np.array_equal(encoding.from_reals(reals[None])[0], genome):
        raise KheperaError(
            'search.algorithm = "cma" cannot start from a genome of this network, since its bits do not say which '
            'numbers they came from. Choose "genetic".'
        )
    return reals


class Cma(Optimiser):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._average, self._told = np.zeros(max(2, problem.encoding.genes)), 0  # the library needs two genes
        if problem.first is not None:
            self._average[: problem.encoding.genes] = _numbers_of(problem.first[0], problem.encoding)
        self._cma = self._new(self._average.copy(), problem.search.sigma)

    def _new(self, mean: NDArray[np.float64], sigma: float, covariance: NDArray[np.float64] | None = None) -> Any:
        key = (self._told,) if self._told else ()
        seed = int(stream(self._problem.seed, Stream.BREEDING, *key).integers(2**32))
        options = {"seed": seed, "population_size": self._problem.search.population - 1}
        if len(mean) <= MOST_CORRELATED:
            return cmaes.CMA(mean, sigma, cov=covariance, **options)
        return cmaes.SepCMA(mean, sigma * (1.0 if covariance is None else covariance.mean() ** 0.5), **options)

    def ask(self, generation: int) -> Genomes:
        encoding, self._asked = self._problem.encoding, _sample(self._cma)
        self._genomes = encoding.from_reals(np.vstack([self._average, self._asked])[:, : encoding.genes])
        return self._genomes

    def tell(self, scored: Scored) -> None:
        if not np.array_equal(scored.genomes, self._genomes):
            raise OtherGenomes(f"cmaes {cmaes.__version__} on this computer")
        penalty = OUTSIDE_PENALTY * isinstance(self._problem.encoding.space, Bits)
        costs = penalty * (np.maximum(abs(self._asked) - 1, 0) ** 2).mean(1) - scored.merit[1:]
        self._cma.tell(list(zip(self._asked, costs.tolist(), strict=True)))
        self._told += 1
        self._average += (self._cma.mean - self._average) / min(AVERAGED_GENERATIONS, 1 + self._told / 10)

    def winner(self, scored: Scored) -> int:
        return 0  # the best is a lucky draw

    def state(self) -> State:
        _, key, *position = self._cma._rng.get_state()
        state = {"version": cmaes.__version__, "told": self._told, "average": self._average}
        state |= {"mean": self._cma.mean, "sigma": self._cma._sigma, "covariance": self._cma._C}
        state |= {"random_key": key, "random_position": position}
        own = vars(self._cma).items()
        state |= {OWN + name: value for name, value in own if isinstance(value, numbers.Number | np.ndarray)}
        state.pop(OWN + "_funhist_values", None)  # it begins as uninitialised memory, and no proposal depends on it
        return {name: np.asarray(value) for name, value in state.items()}

    def restore(self, state: State) -> str | None:
        self._average, self._told = state["average"].copy(), int(state["told"])
        if (version := str(state["version"])) != cmaes.__version__:
            self._cma = self._new(state["mean"].copy(), float(state["sigma"]), state["covariance"].copy())
            return (
                f"This run was made with cmaes {version}, and this is {cmaes.__version__}. It goes on from the same "
                "mean and spread, but with other draws than an unbroken run would have had."
            )
        for name, value in state.items():
            if name.startswith(OWN):
                vars(self._cma)[name.removeprefix(OWN)] = value.copy("K") if value.ndim else value.item()
        position, has_spare, spare = state["random_position"].tolist()
        self._cma._rng.set_state(("MT19937", state["random_key"], int(position), int(has_spare), spare))
        return None

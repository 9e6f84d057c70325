"""How genomes become controllers, for evolution."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from kheperad.api.controller import Controller, Needs, Source, Wheels
from kheperad.api.errors import KheperaError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from kheperad.api.blocks import Batch

    Genome: TypeAlias = NDArray[Any]
    """A row of `uint8` bits or of `float32` numbers. `Genomes` has one for each individual."""
    Genomes: TypeAlias = NDArray[Any]
else:
    Genome = Genomes = Any


@dataclass(frozen=True)
class Space:
    size: int
    dtype: ClassVar[str] = "float32"

    def __post_init__(self) -> None:
        if self.size < 1:
            raise KheperaError(f"a genome needs one gene or more, not {self.size}.")


class Bits(Space):
    """The space of genomes that have this many zeros and ones."""

    dtype = "uint8"


class Reals(Space):
    """The space of genomes that have this many real numbers. A search begins between -1 and 1, and may go beyond."""


class Encoding:
    """Makes a controller of each genome.

    Give it a `space`, its `needs`, and one of `controller`, `step` and `batch`.
    """

    needs: Needs = Needs(("proximity",))
    bits: int
    """Short for `space = Bits(bits)`."""

    parameters: Mapping[str, Any] | None = None
    """The `[controller]` table with its defaults filled in, if the genome file is to hold those too."""

    step: Callable[..., Wheels] | None = None
    """A static method `step(genome, state, inputs, constants)` that returns the wheel speeds, which the
    simulator compiles with numba. `inputs` are the sensors' values in one row."""
    state_size = 0
    """How many numbers `step` keeps in `state`. They begin as 0."""
    constants: Sequence[float] = ()

    @functools.cached_property
    def space(self) -> Space:
        if not hasattr(self, "bits"):
            raise KheperaError(f"{type(self).__name__} needs a `space`, such as Reals(34) or Bits(56).")
        return Bits(self.bits)

    def controller(self, genome: Genome, seed: int) -> Controller:
        """A fresh controller. It draws all its chance from `seed`."""
        raise NotImplementedError

    def batch(self, genomes: Genomes, seeds: NDArray[np.uint32]) -> Batch | None:
        """One controller for each seed, in lanes. The rows of `genomes` share the seeds equally, in order."""
        return None

    @property
    def genes(self) -> int:
        """How many numbers describe a genome to an optimiser of real numbers."""
        return self.space.size

    def from_reals(self, reals: NDArray[np.float64]) -> Genomes:
        """A genome for each row of `genes` numbers. For bits, only -1 to 1 matters."""
        return (reals > 0).astype("uint8") if isinstance(self.space, Bits) else reals.astype("float32")

    def weights(self, genome: Genome) -> Mapping[str, Any]:
        """What the genome means, for `kheperactl genome show`: named arrays, with a row for each target."""
        return {"genes": genome}

    def lesions(self, genome: Genome) -> Mapping[str, Genome]:
        """For `khepera-evolve test --lesion`: by each neuron's name, a genome in which that neuron is silent."""
        return {}

    def describe(self, genome: Genome) -> str | None:
        """The same in words. By default the arrays are printed."""
        return None

    def draw(self, genome: Genome) -> str | None:
        """The wiring as an SVG document."""
        return None

    def file(self, genome: Genome, origin: Mapping[str, Any]) -> bytes | None:
        """Only for a file format of its own, which its plugin `recognises` and can `build` from."""
        return None

    def genome(self, source: Source) -> Genome | None:
        """The genome in such a file."""
        return None

    def telemetry(self, state: Genome, inputs: Genome) -> Mapping[str, Any]:
        """With `step`: what viewers show of the last one. See `Controller.telemetry`."""
        return {}

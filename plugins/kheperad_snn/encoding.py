"""What a genome means. The kernel is imported only to run one, since numba is slow to load."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Bits, Controller, Encoding, Inputs, Robot, needs_for
from kheperad.api.blocks import Batch
from kheperad_snn import show, template
from kheperad_snn.network import PIXELS, Network, Parameters
from kheperad_snn.wiring import from_reals, silenced

if TYPE_CHECKING:
    from kheperad_snn.controller import Packing


class SpikingEncoding(Encoding):
    def __init__(self, parameters: Parameters, robot: Robot) -> None:
        as_in_the_paper = parameters.inputs is None and parameters.input == "proximity"
        self.needs = needs_for(parameters.sensors, robot, PIXELS, khepera_ring=as_in_the_paper)
        inputs = Inputs(self.needs, robot)
        self.parameters, self._scales = parameters.table(), inputs.scales
        given = {name: getattr(parameters, name) for name in Parameters.__struct_fields__}
        self.network = Network(**given, input_names=tuple(inputs.names))
        self.space = Bits(self.network.bits)

    @property
    def genes(self) -> int:
        return template.GENES if self.network.template == "silence" else self.network.genes

    def from_reals(self, reals: NDArray[np.float64]) -> NDArray[np.uint8]:
        if self.network.template == "silence":
            reals = template.silence_detectors(self.network, reals)
        return from_reals(self.network, reals)

    @functools.cached_property
    def _packing(self) -> "Packing":
        from kheperad_snn.controller import Packing

        return Packing(self.network, self._scales)

    def batch(self, genomes: NDArray[np.uint8], seeds: NDArray[np.uint32]) -> Batch:
        return self._packing.batch(genomes, seeds)

    def controller(self, genome: NDArray[np.uint8], seed: int) -> Controller:
        from kheperad_snn.controller import SpikingController

        return SpikingController(self._packing, self.needs, genome, seed)

    def weights(self, genome: NDArray[np.uint8]) -> Mapping[str, Any]:
        return show.weights(self.network, genome)

    def lesions(self, genome: NDArray[np.uint8]) -> Mapping[str, NDArray[np.uint8]]:
        """Receptors too, since a pixel that is held at 0 would give its neighbours contrast."""
        return {name: silenced(self.network, genome, k) for k, name in enumerate(self.network.source_names())}

    def describe(self, genome: NDArray[np.uint8]) -> str:
        return show.describe(self.network, genome)

    def draw(self, genome: NDArray[np.uint8]) -> str:
        return show.draw(self.network, genome)

"""The spiking network of van Leeuwen, Vreeken and Koopman. docs/spiking.md makes it exact."""

from collections.abc import Mapping
from typing import Any

from kheperad.api import Controller, Encoding, KheperaError, Plugin, Robot, Source, convert
from kheperad_snn import genome
from kheperad_snn.network import Network
from kheperad_snn.presets import PRESETS


class SpikingPlugin(Plugin):
    """Its modules that need numpy or numba are imported late, so that finding plugins is quick."""

    presets = PRESETS

    def recognises(self, data: bytes) -> bool:
        return genome.recognises(data)

    def build(self, source: Source, robot: Robot, seed: int) -> Controller:
        from kheperad_snn.controller import SpikingController, SpikingEncoding

        encoding = SpikingEncoding(genome.read(source).network, robot)
        if source.options:
            raise KheperaError(f"{source.name}: a genome takes no options.")
        return SpikingController(encoding, encoding.genome(source), seed)

    def describe(self, source: Source) -> str:
        from kheperad_snn.show import describe

        return describe(genome.read(source))

    def draw(self, source: Source) -> str:
        from kheperad_snn.show import draw

        return draw(genome.read(source))

    def experiment(self, source: Source) -> Mapping[str, Any]:
        return genome.read(source).experiment

    def encoding(self, parameters: Mapping[str, Any], robot: Robot) -> Encoding:
        from kheperad_snn.controller import SpikingEncoding

        return SpikingEncoding(convert(parameters, Network, "[controller]"), robot)

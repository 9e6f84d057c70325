"""The spiking network of van Leeuwen, Vreeken and Koopman. docs/spiking.md makes it exact."""

from collections.abc import Mapping
from typing import Any

from kheperad.api import Behaviours, Encoding, Plugin, Robot, Source, convert
from kheperad_snn import bare
from kheperad_snn.network import Parameters
from kheperad_snn.presets import PRESETS, TABLE_1


class SpikingPlugin(Plugin):
    """Its modules that need numpy or numba are imported late, so that finding plugins is quick."""

    presets, published = PRESETS, TABLE_1

    def handed_on(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        camera = {"inputs": ["pixels"]} if parameters.get("input") in ("raw", "laplace") else {}
        return camera | super().handed_on(parameters)

    def behaviours(self) -> Behaviours:
        from kheperad_snn.behaviour import OfThePaper

        return OfThePaper()

    def might_own(self, data: bytes) -> bool:
        return bare.recognises(data)

    def as_genome(self, source: Source) -> bytes:
        return bytes(bare.read(source))

    def encoding(self, parameters: Mapping[str, Any], robot: Robot) -> Encoding:
        from kheperad_snn.encoding import SpikingEncoding

        return SpikingEncoding(convert(parameters, Parameters, "[controller]"), robot)

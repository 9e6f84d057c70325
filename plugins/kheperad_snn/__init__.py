"""The spiking network of van Leeuwen, Vreeken and Koopman. docs/spiking.md makes it exact."""

from collections.abc import Mapping
from typing import Any

from kheperad.api import Encoding, Plugin, Robot, Source, convert
from kheperad_snn import bare
from kheperad_snn.network import Network
from kheperad_snn.presets import PRESETS


class SpikingPlugin(Plugin):
    """Its modules that need numpy or numba are imported late, so that finding plugins is quick."""

    presets = PRESETS

    def might_own(self, data: bytes) -> bool:
        return bare.recognises(data)

    def as_genome(self, source: Source) -> bytes:
        return bytes(bare.read(source))

    def encoding(self, parameters: Mapping[str, Any], robot: Robot) -> Encoding:
        from kheperad_snn.controller import SpikingEncoding

        return SpikingEncoding(convert(parameters, Network, "[controller]"), robot)

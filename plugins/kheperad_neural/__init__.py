"""Networks with real weights: a multilayer perceptron and a continuous-time recurrent one. See docs/neural.md."""

from collections.abc import Mapping
from typing import Any

from kheperad.api import Encoding, Plugin, Robot, convert
from kheperad_neural import ctrnn, mlp
from kheperad_neural.presets import CTRNN_PRESETS, MLP_PRESETS


class MlpPlugin(Plugin):
    presets = MLP_PRESETS

    def encoding(self, parameters: Mapping[str, Any], robot: Robot) -> Encoding:
        return mlp.Mlp(convert(parameters, mlp.Parameters, "[controller]"), robot)


class CtrnnPlugin(Plugin):
    presets = CTRNN_PRESETS

    def encoding(self, parameters: Mapping[str, Any], robot: Robot) -> Encoding:
        return ctrnn.Ctrnn(convert(parameters, ctrnn.Parameters, "[controller]"), robot)

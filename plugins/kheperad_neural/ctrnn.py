"""A continuous-time recurrent network, in which each neuron hears every input and every neuron.

Its genome has, for each neuron in turn, a gene for the time constant, a bias, a weight from each input, and one from
each neuron. The last two neurons drive the wheels.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from kheperad.api import Inputs, Reals, Robot, Wheels
from kheperad_neural import draw
from kheperad_neural.network import MOST_NEURONS, WHEELS, Network, Numbers, Shared, shown, silenced

TAU_SPREAD = 3.0
"""A gene of 1 makes the time constant 20 times `tau_s`, and one of -1 a twentieth."""
TOP_SPEED, TAU_CYCLES, FIRST_FILTERED, END_FILTERED, SCALES = range(5)


class Parameters(Shared, frozen=True):
    """A continuous-time recurrent network."""

    hidden: Annotated[int, Meta(ge=0, le=MOST_NEURONS)] = 4
    """How many hidden neurons it has, 0 to 128."""
    tau_s: Annotated[float, Meta(ge=0.001, le=1000)] = 0.1
    """The time constant of a neuron whose gene is 0."""
    contrast: bool = False
    """Each pixel is given as how far it is from the mean of its two neighbours."""

    def __post_init__(self) -> None:
        if self.contrast and "pixels" not in self.inputs:
            raise ValueError('contrast is for a camera: add "pixels" to inputs')


class Ctrnn(Network):
    def __init__(self, parameters: Parameters, robot: Robot) -> None:
        super().__init__(parameters, robot)
        self._neurons, self._tau_s = [*(f"h{k}" for k in range(parameters.hidden)), *WHEELS], parameters.tau_s
        self.space = Reals(len(self._neurons) * (2 + len(self.input_names) + len(self._neurons)))
        self.state_size = len(self.input_names) + 2 * len(self._neurons)
        filtered = Inputs(self.needs, robot).channels["pixels"].span if parameters.contrast else range(0)
        tau_cycles = parameters.tau_s / robot.period_s
        self.constants = [parameters.top_speed_mm_s, tau_cycles, filtered.start, filtered.stop, *self.scales]

    @staticmethod
    def step(genome: Numbers, state: Numbers, inputs: Numbers, constants: Numbers) -> Wheels:
        """`state` has the scaled inputs, the neurons' outputs, and their potentials."""
        neurons = (len(state) - len(inputs)) // 2
        sources = len(inputs) + neurons
        for k in range(len(inputs)):
            state[k] = inputs[k] / constants[SCALES + k]
        first, end = int(constants[FIRST_FILTERED]), int(constants[END_FILTERED])
        for k in range(first, end):
            state[k] = abs(inputs[k] - (inputs[max(k - 1, first)] + inputs[min(k + 1, end - 1)]) * 0.5)
        for neuron in range(neurons):
            gene = neuron * (2 + sources)
            total = genome[gene + 1]
            for k in range(sources):
                total += genome[gene + 2 + k] * state[k]
            # The decay is taken by Euler's backward rule, which is stable however short the time constant.
            tau_cycles = constants[TAU_CYCLES] * math.exp(TAU_SPREAD * min(genome[gene], 10.0))
            state[sources + neuron] += (total - state[sources + neuron]) / (1.0 + tau_cycles)
        for neuron in range(neurons):
            state[len(inputs) + neuron] = math.tanh(state[sources + neuron])
        return state[sources - 2] * constants[TOP_SPEED], state[sources - 1] * constants[TOP_SPEED]

    def weights(self, genome: Numbers) -> Mapping[str, Any]:
        rows, end = genome.reshape(len(self._neurons), -1), 2 + len(self.input_names)
        return {
            "inputs": self.input_names,
            "neurons": self._neurons,
            "tau_s": [self._tau_s * math.exp(TAU_SPREAD * min(gene, 10.0)) for gene in rows[:, 0].tolist()],
            "biases": rows[:, 1],
            "input_weights": rows[:, 2:end],
            "recurrent_weights": rows[:, end:],
        }

    def lesions(self, genome: Numbers) -> Mapping[str, Numbers]:
        return silenced(genome, self._neurons, [len(genome) // len(self._neurons)] * len(self._neurons))

    def draw(self, genome: Numbers) -> str:
        rows = genome.reshape(len(self._neurons), -1)[:, 1:].tolist()
        return draw.matrices([(["bias", *self.input_names, *self._neurons], self._neurons, rows)])

    def telemetry(self, state: Numbers, inputs: Numbers) -> Mapping[str, Any]:
        first, end = len(self.input_names), len(self.input_names) + len(self._neurons)
        layers = state[:first], state[first : end - 2], state[end - 2 : end]
        return shown([layer for layer in layers if len(layer)])

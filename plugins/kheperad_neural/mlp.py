"""A multilayer perceptron. Its genome has, for each neuron in turn, a bias and its weights from the layer before."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta

from kheperad.api import Reals, Robot, Wheels
from kheperad_neural import draw
from kheperad_neural.network import MOST_NEURONS, WHEELS, Network, Numbers, Shared, shown, silenced

Layers = Annotated[tuple[Annotated[int, Meta(ge=1, le=MOST_NEURONS)], ...], Meta(max_length=3)]


class Parameters(Shared, frozen=True):
    """A multilayer perceptron."""

    hidden: Annotated[int, Meta(ge=0, le=MOST_NEURONS)] | Layers = 8
    """How many hidden neurons it has, 0 to 128. A list such as `[8, 4]` gives up to three layers."""


class Mlp(Network):
    def __init__(self, parameters: Parameters, robot: Robot) -> None:
        super().__init__(parameters, robot)
        hidden = [parameters.hidden] if isinstance(parameters.hidden, int) else parameters.hidden
        self._sizes = [len(self.input_names), *filter(None, hidden), len(WHEELS)]
        self.space = Reals(sum((1 + before) * size for before, size in itertools.pairwise(self._sizes)))
        self.state_size = sum(self._sizes)
        self.constants = [parameters.top_speed_mm_s, *self.scales, *self._sizes[1:]]

    @staticmethod
    def step(genome: Numbers, state: Numbers, inputs: Numbers, constants: Numbers) -> Wheels:
        """`state` has the outputs of each layer, the scaled inputs first."""
        for k in range(len(inputs)):
            state[k] = inputs[k] / constants[1 + k]
        gene, first, end = 0, 0, len(inputs)
        for layer in range(1 + len(inputs), len(constants)):
            size = int(constants[layer])
            for neuron in range(end, end + size):
                total = genome[gene]
                for k in range(end - first):
                    total += genome[gene + 1 + k] * state[first + k]
                state[neuron] = math.tanh(total)
                gene += 1 + end - first
            first, end = end, end + size
        return state[first] * constants[0], state[first + 1] * constants[0]

    def _layers(self, genome: Numbers) -> Iterator[Numbers]:
        """Each with a row for each neuron."""
        for before, size in itertools.pairwise(self._sizes):
            yield genome[: (1 + before) * size].reshape(size, -1)
            genome = genome[(1 + before) * size :]

    def weights(self, genome: Numbers) -> Mapping[str, Any]:
        arrays: dict[str, Any] = {"inputs": self.input_names}
        for number, layer in enumerate(self._layers(genome), 1):
            arrays |= {f"weights_{number}": layer[:, 1:], f"biases_{number}": layer[:, 0]}
        return arrays

    def lesions(self, genome: Numbers) -> Mapping[str, Numbers]:
        genes = [len(neuron) for layer in self._layers(genome) for neuron in layer]
        return silenced(genome, [*(f"h{k}" for k in range(sum(self._sizes[1:-1]))), *WHEELS], genes)

    def draw(self, genome: Numbers) -> str:
        numbers = itertools.count()
        names = [self.input_names, *([f"h{next(numbers)}" for _ in range(size)] for size in self._sizes[1:-1]), WHEELS]
        pairs = zip(itertools.pairwise(names), self._layers(genome), strict=True)
        return draw.matrices([(["bias", *sources], targets, layer.tolist()) for (sources, targets), layer in pairs])

    def telemetry(self, state: Numbers, inputs: Numbers) -> Mapping[str, Any]:
        edges = itertools.accumulate(self._sizes, initial=0)
        return shown([state[first:end] for first, end in itertools.pairwise(edges)])

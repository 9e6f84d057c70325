"""What both networks have: inputs, hidden neurons, and an output neuron for each wheel."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from kheperad.api import Encoding, Inputs, Robot, needs_for

MOST_NEURONS = 128
"""In a layer. On a robot a step runs as plain Python, and has to fit in a tick."""
WHEELS = ["left", "right"]
Numbers = Any
"""One robot's array, or the same row of 16 robots when the simulator has compiled the step."""


class Shared(Struct, frozen=True, forbid_unknown_fields=True):
    inputs: tuple[str, ...] = ("proximity",)
    """The sensors that the network reads, and any inputs that the task gives."""
    pixels: Annotated[int, Meta(ge=1, le=256)] = 16
    """How many equally spaced pixels the sensor `pixels` gives."""
    top_speed_mm_s: Annotated[float, Meta(gt=0, le=1000)] = 80.0
    """A wheel's speed when its neuron gives 1."""


class Network(Encoding):
    def __init__(self, parameters: Shared, robot: Robot) -> None:
        self.parameters = msgspec.to_builtins(parameters)
        self.needs = needs_for(parameters.inputs, robot, parameters.pixels)
        inputs = Inputs(self.needs, robot)
        self.input_names, self.scales = inputs.names, inputs.scales


def shown(layers: Sequence[Numbers]) -> Mapping[str, Any]:
    """As telemetry. The last layer drives the wheels."""
    motors = {f"{len(layers) - 1},{node}": wheel for node, wheel in enumerate(WHEELS)}
    return {"activations": [layer.tolist() for layer in layers], "motor_labels": motors}


def silenced(genome: Numbers, neurons: Sequence[str], genes: Sequence[int]) -> Mapping[str, Numbers]:
    """Each neuron has so many genes in a row. With all of them 0, its output stays 0."""
    lesioned, first = {}, 0
    for name, count in zip(neurons, genes, strict=True):
        lesioned[name] = genome.copy()
        lesioned[name][first : (first := first + count)] = 0
    return lesioned

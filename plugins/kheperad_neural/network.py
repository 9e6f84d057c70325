"""What both networks have: inputs, hidden neurons, and an output neuron for each wheel."""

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
    pixels: Annotated[int, Meta(ge=1, le=256)] = 16
    """How many the sensor `pixels` gives, equally spaced."""
    top_speed_mm_s: Annotated[float, Meta(gt=0, le=1000)] = 80.0


class Network(Encoding):
    def __init__(self, parameters: Shared, robot: Robot) -> None:
        self.parameters = msgspec.to_builtins(parameters)
        self.needs = needs_for(parameters.inputs, robot, parameters.pixels)
        inputs = Inputs(self.needs, robot)
        self.input_names, self.scales = inputs.names, inputs.scales

"""A network's layout and neuron parameters. Times are in updates."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, to_builtins

OUTPUTS = ("left forward", "left back", "right forward", "right back")
PIXELS = 16
PARAMETER_BITS = 4
DELAYS = 4
"""An evolved delay is below this."""

Tau = Annotated[float, Meta(ge=0.5, le=1000)]


class Parameters(Struct, frozen=True, forbid_unknown_fields=True):
    """The spiking network. Its times are counted in updates."""

    input: Literal["proximity", "raw", "laplace"] = "proximity"
    """`proximity` for infrared, `raw` for a camera's pixels, or `laplace` for their contrast."""
    extra_neurons: Annotated[int, Meta(ge=0, le=252)] = 0
    """How many interneurons it has besides the four that drive the wheels."""
    updates: Annotated[int, Meta(ge=2, le=200)] = 20
    """How many times the network is updated in a cycle."""
    threshold: Annotated[float, Meta(gt=0, le=1000)] = 0.5
    """The potential at which a neuron spikes."""
    tau_membrane: Tau = 4.0
    """The time constant with which a spike's effect fades."""
    tau_synapse: Tau = 10.0
    """The time constant with which a spike's effect rises."""
    delay: Annotated[int, Meta(ge=0)] = 2
    """How long a spike takes to arrive."""
    window: Annotated[int, Meta(ge=2, le=200)] = 20
    """A spike older than this has no effect."""
    psp: Literal["product", "difference"] = "product"
    """The shape of a spike's effect: `product`, or `difference` for the paper's equation with its sign turned."""
    top_speed_mm_s: Annotated[float, Meta(gt=0, le=1000)] = 80.0
    """A wheel's speed when its forward neuron spikes as often as it can."""
    signs: Literal["neuron", "synapse"] = "neuron"
    """Whether the genome has a sign for each `neuron`, or for each `synapse`."""
    weight_bits: Annotated[int, Meta(ge=1, le=8)] = 1
    """How many bits each weight has."""
    max_weight: Annotated[float, Meta(gt=0, le=100)] = 1.0
    """The weight of a synapse whose bits are all 1."""
    evolved: tuple[Literal["threshold", "tau_membrane", "tau_synapse", "delay", "plasticity"], ...] = ()
    """What each neuron has its own gene for: `threshold`, `tau_membrane`, `tau_synapse`, `delay`, `plasticity`."""
    plasticity: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """How far one pair of spikes moves a weight. 0 is a network that does not learn."""
    tau_plasticity: Tau = 4.0
    """The time constant with which plasticity weakens as the two spikes lie further apart."""
    template: Literal["none", "silence"] = "none"
    """`silence` fixes part of the network by hand, as in `laplace-robust`. With `none`, all of it evolves."""
    inputs: tuple[str, ...] | None = None
    """Any sensors, in place of those that `input` stands for. Then `input` says only how `pixels` are filtered."""

    def __post_init__(self) -> None:
        if (DELAYS - 1 if "delay" in self.evolved else self.delay) >= self.window:
            raise ValueError("delay must be shorter than window")
        if self.input != "proximity" and "pixels" not in self.sensors:
            raise ValueError(
                f'input = "{self.input}" is for a camera: add "pixels" to inputs, or set it to "proximity"'
            )
        layout = self.input, self.sensors, self.signs, self.extra_neurons, self.evolved
        needed = "laplace", ("pixels",), "synapse", PIXELS, ("threshold", "tau_membrane")
        if self.template == "silence" and layout != needed:
            raise ValueError("this template needs the input, signs, extra_neurons and evolved of laplace-robust")
        if len(set(self.evolved)) < len(self.evolved):
            raise ValueError("evolved names a parameter twice")
        if "plasticity" in self.evolved and not self.plasticity:
            raise ValueError("an evolved plasticity needs its highest value in `plasticity`")

    @property
    def sensors(self) -> tuple[str, ...]:
        if self.inputs is not None:
            return self.inputs
        return ("proximity",) if self.input == "proximity" else ("pixels",)

    def table(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in Parameters.__struct_fields__}
        return {name: to_builtins(value) for name, value in values.items() if value is not None}


class Network(Parameters, frozen=True):
    """The same on one robot, whose sensors decide how many receptors there are."""

    input_names: tuple[str, ...] = ()
    """Needed only with `inputs`."""

    @property
    def input_count(self) -> int:
        return len(self.input_names) or (8 if self.input == "proximity" else PIXELS)

    @property
    def neurons(self) -> int:
        return len(OUTPUTS) + self.extra_neurons

    @property
    def sources(self) -> int:
        """Sensor receptors, the bias receptor, and interneurons, in that order."""
        return self.input_count + 1 + self.neurons

    @property
    def synapse_bits(self) -> int:
        return (self.signs == "synapse") + self.weight_bits

    @property
    def bits(self) -> int:
        synapses, parameters = self.sources * self.synapse_bits, len(self.evolved) * PARAMETER_BITS
        return self.neurons * ((self.signs == "neuron") + synapses + parameters)

    @property
    def genes(self) -> int:
        return self.neurons * ((self.signs == "neuron") + self.sources + len(self.evolved))

    def source_names(self) -> list[str]:
        letter = "ir" if self.input == "proximity" else "px"
        return [
            *(self.input_names or (f"{letter}{k}" for k in range(self.input_count))),
            "bias",
            *(f"n{k}" for k in range(self.neurons)),
        ]

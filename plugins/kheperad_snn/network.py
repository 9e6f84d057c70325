"""A network's layout and neuron parameters. Times are in updates."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

OUTPUTS = ("left forward", "left back", "right forward", "right back")
PIXELS = 16

Tau = Annotated[float, Meta(ge=0.5, le=1000)]


class Network(Struct, frozen=True, forbid_unknown_fields=True):
    input: Literal["proximity", "raw", "laplace"] = "proximity"
    extra_neurons: Annotated[int, Meta(ge=0, le=252)] = 0
    updates: Annotated[int, Meta(ge=2, le=200)] = 20
    """In a cycle."""
    threshold: Annotated[float, Meta(gt=0, le=1000)] = 0.5
    tau_membrane: Tau = 4.0
    tau_synapse: Tau = 10.0
    delay: Annotated[int, Meta(ge=0)] = 2
    window: Annotated[int, Meta(ge=2, le=200)] = 20
    """A spike older than this has no effect."""
    psp: Literal["product", "difference"] = "product"
    top_speed_mm_s: Annotated[float, Meta(gt=0, le=1000)] = 80.0

    def __post_init__(self) -> None:
        if self.delay >= self.window:
            raise ValueError("delay must be shorter than window")

    @property
    def inputs(self) -> int:
        return 8 if self.input == "proximity" else PIXELS

    @property
    def neurons(self) -> int:
        return len(OUTPUTS) + self.extra_neurons

    @property
    def sources(self) -> int:
        """Sensor receptors, the bias receptor, and interneurons, in that order."""
        return self.inputs + 1 + self.neurons

    @property
    def bits(self) -> int:
        return self.neurons * (1 + self.sources)

    def source_names(self) -> list[str]:
        letter = "ir" if self.input == "proximity" else "px"
        return [
            *(f"{letter}{k}" for k in range(self.inputs)),
            "bias",
            *(f"n{k}" for k in range(self.neurons)),
        ]

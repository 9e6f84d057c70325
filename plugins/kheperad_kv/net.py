"""A network, as its file describes it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct


class Kind(StrEnum):
    INFRARED = "N"
    AMBIENT = "A"
    SPEED = "E"
    FLOOR = "F"
    PIXEL = "V 1"
    MEAN_PIXEL = "V 2"
    BRIGHTEST = "V 3"
    DARKEST = "V 4"
    MOTOR = "M"
    ABOVE = "H T 1"
    BETWEEN = "H T 2"
    OUTSIDE = "H T 3"
    BELOW = "H T 4"
    SIGMOID = "H S"
    IDENTITY = "H I"

    @property
    def senses(self) -> bool:
        return self[0] in "NAEFV"


UNIT_MM_S = 8.0
"""Motor and speed nodes count in a Khepera's units, whatever the robot."""
FULL_SPEED = 127.0
PIXELS = 64
MOST_FLOOR_SENSORS = 8
SIDES = ("L", "R")


@dataclass
class Node:
    layer: int
    index: int
    line: int
    """Where its type is given."""
    kind: Kind
    arguments: tuple[float, ...]
    """A sensor or pixel number, 0 or 1 for left or right, or thresholds."""
    bias: float = 0.0
    clamp: float | None = None
    noisy: bool = False
    probed: bool = False

    @property
    def name(self) -> str:
        return f"{self.layer},{self.index}"

    @property
    def label(self) -> str:
        sided = self.kind in (Kind.SPEED, Kind.MOTOR)
        return " ".join([self.kind, *(SIDES[int(a)] if sided else f"{a:g}" for a in self.arguments)])


class Link(NamedTuple):
    """Its ends are positions in `Net.nodes`."""

    target: int
    source: int
    inhibits: bool
    weight: float | None
    """None is drawn at random."""
    line: int


@dataclass(frozen=True)
class Net:
    layer_sizes: list[int]
    nodes: list[Node]
    """Layer by layer."""
    links: list[Link]
    """Sorted by target, so that the order of the file's lines makes no difference."""

    @property
    def sees(self) -> bool:
        return any(node.kind.startswith("V") for node in self.nodes)

    def motors(self) -> dict[int, int]:
        """For each side that has one, the position of the node that drives it: the last."""
        return {int(node.arguments[0]): at for at, node in enumerate(self.nodes) if node.kind is Kind.MOTOR}

    def delayed(self, link: Link) -> bool:
        return self.nodes[link.source].layer >= self.nodes[link.target].layer

    def summary(self) -> str:
        return f"{len(self.layer_sizes)} layers, {len(self.nodes)} nodes, {len(self.links)} links"


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    """What the original program set at compile time."""

    ir_zero_crossing: Annotated[float, Meta(ge=0.001)] = 500.0
    a_zero_crossover: Annotated[float, Meta(ge=0.001)] = 250.0
    vision_sample: Annotated[int, Meta(ge=1, le=10**6)] = 1
    vision_range: Literal["unit", "signed"] = "unit"

"""Likely slips in a network that has no errors."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from kheperad_kv.net import SIDES, Kind, Net

CHOICES = {
    Kind.PIXEL: "V 1 nodes give 0 to 1, with any bias added afterwards (or pass --vision-range signed).",
    Kind.MEAN_PIXEL: "V 2 nodes give the mean pixel as 0 to 1 (or pass --vision-range signed).",
    Kind.OUTSIDE: "H T 3 fires below its lower bound or above its upper one, as the manual's prose says.",
    Kind.BELOW: "H T 4 does not fire at exactly its threshold, as the manual's prose says.",
    Kind.SIGMOID: "H S is our code for the sigmoid: the manual gives none.",
    Kind.IDENTITY: "H I is our code for the identity: the manual gives none.",
}
CLAMP_CHOICE = "a clamp holds its node's output before and during step 1, and no longer."


class Remark(NamedTuple):
    line: int
    text: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.text}"


def last_layer(net: Net) -> list[Remark]:
    strays = [node for node in net.nodes if node.layer == len(net.layer_sizes) - 1 and node.kind is not Kind.MOTOR]
    return [Remark(node.line, f"node {node.name} is in the last layer, but is no motor node.") for node in strays]


def _useful(net: Net) -> set[int]:
    """Nodes from which a motor or a probe can be reached."""
    sources = defaultdict(list)
    for link in net.links:
        if link.inhibits or link.weight != 0:
            sources[link.target].append(link.source)
    to_visit = [*net.motors().values(), *(at for at, node in enumerate(net.nodes) if node.probed)]
    found = set(to_visit)
    while to_visit:
        new = set(sources[to_visit.pop()]) - found
        found |= new
        to_visit += new
    return found


def _of_nodes(net: Net) -> Iterator[Remark]:
    motors, useful = net.motors(), _useful(net)
    fed = {link.target for link in net.links if not link.inhibits}
    for at, node in enumerate(net.nodes):
        if node.kind is Kind.MOTOR and (last := net.nodes[motors[int(node.arguments[0])]]) is not node:
            yield Remark(node.line, f"node {node.name} drives nothing: node {last.name} has the same motor.")
        elif at not in useful:
            yield Remark(node.line, f"node {node.name} cannot reach a motor.")
        if not (node.kind.senses or at in fed or node.bias or node.noisy or node.clamp is not None):
            yield Remark(node.line, f"node {node.name} has no input, so its output never changes.")
        if node.kind is Kind.BETWEEN and node.arguments[0] == node.arguments[1]:
            yield Remark(node.line, f"node {node.name} can never fire: its bounds are equal.")
    for side, name in enumerate(SIDES):
        if side not in motors:
            yield Remark(1, f"no node drives motor {name}, so that wheel stands still.")


def slips(net: Net) -> list[Remark]:
    repeated = [(a, b) for a, b in itertools.pairwise(net.links) if a[:3] == b[:3]]
    of_links = [Remark(b.line, f"line {a.line} has this link too. Both count.") for a, b in repeated]
    return sorted([*last_layer(net), *_of_nodes(net), *of_links])


def choices(net: Net) -> list[str]:
    """Where the manual is unclear, and this file depends on how we read it."""
    kinds = {node.kind for node in net.nodes}
    clamps = any(node.clamp is not None for node in net.nodes)
    return [text for kind, text in CHOICES.items() if kind in kinds] + ([CLAMP_CHOICE] if clamps else [])

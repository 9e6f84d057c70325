"""Hand-written networks in the language of Whit Schonbein's khep_vehicle. docs/kv.md teaches it."""

from collections.abc import Mapping
from typing import Any

from kheperad.api import Controller, Plugin, Robot, Source, convert
from kheperad_kv import check, draw, parse
from kheperad_kv.net import Options


class KvPlugin(Plugin):
    def recognises(self, data: bytes) -> bool:
        return parse.recognises(data)

    def build(self, source: Source, robot: Robot, seed: int) -> Controller:
        from kheperad_kv.controller import NetController  # numpy is slow to import

        return NetController(parse.read(source), convert(source.options, Options, source.name), robot, seed)

    def warnings(self, source: Source) -> list[str]:
        return [f"{source.name}: {warning}" for warning in check.last_layer(parse.read(source))]

    def describe(self, source: Source) -> str:
        net = parse.read(source)
        return "\n".join([net.summary(), *(f"{node.name}: {node.label}" for node in net.nodes)])

    def weights(self, source: Source) -> Mapping[str, Any]:
        """As lists of links, since a large network has few. A weight that is drawn at random is None."""
        net = parse.read(source)
        return {
            "nodes": [node.name for node in net.nodes],
            "biases": [node.bias for node in net.nodes],
            "links": [[link.source, link.target] for link in net.links],
            "weights": [link.weight for link in net.links],
            "inhibits": [link.inhibits for link in net.links],
        }

    def draw(self, source: Source) -> str:
        return draw.draw(parse.read(source))

    def experiment(self, source: Source) -> Mapping[str, Any]:
        return {"robot": {"camera": "k213"}} if parse.read(source).sees else {}

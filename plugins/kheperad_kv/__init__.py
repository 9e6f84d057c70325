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

    def draw(self, source: Source) -> str:
        return draw.draw(parse.read(source))

    def experiment(self, source: Source) -> Mapping[str, Any]:
        return {"robot": {"camera": "k213"}} if parse.read(source).sees else {}

"""Reads a .net file, and finds all its errors in one pass."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

from kheperad.api import KheperaError, Source
from kheperad_kv.net import MOST_FLOOR_SENSORS, PIXELS, SIDES, Kind, Link, Net, Node
from kheperad_kv.words import Mistake, Place, Problem, Words

MOST_NODES = 100_000
MOST_PROBLEMS = 200
LONGEST_LINE = 1000

_HEADER = re.compile(r"\s*[sn]\s+\d+\s+[lwnc*]", re.IGNORECASE)
_STATEMENT = re.compile(r"(?:^|[\r\n])[ \t]{0,80}[wn][ \t]*\d+ ?, ?\d", re.IGNORECASE)


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")  # comments may be in any encoding


def recognises(data: bytes) -> bool:
    start = _text(data[:65536])
    return not start.startswith("\ufffd") and bool(_HEADER.match(start) or _STATEMENT.search(start))


def read(source: Source) -> Net:
    if source.data is None:
        raise KheperaError(f"{source.name}: no such network file.")
    return _parsed(source.name, source.data)


@functools.lru_cache(maxsize=1)  # a controller is built afresh for each start and each epoch
def _parsed(name: str, data: bytes) -> Net:
    if b"\0" in data[:4]:
        raise KheperaError(f"{name}:1:1: this is not UTF-8 text. Save it as UTF-8, or as plain text.")
    parser = _Parser()
    with contextlib.suppress(_TooMany):
        net = parser.parse(re.split(r"\r\n|\r|\n", _text(data)))
        if not parser.problems:
            return net
    shown = [problem.show(name) for problem in sorted(parser.problems)]
    if len(shown) == MOST_PROBLEMS:
        shown.append(f"Gave up after {MOST_PROBLEMS} errors.")
    raise KheperaError("\n".join(shown))


class _TooMany(Exception):
    pass


class _Parser:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._random_weights = False
        self._layer_count: int | None = None
        self._layers: dict[int, tuple[int, Words]] = {}
        self._starts: dict[int, int] = {}
        self._nodes: dict[int, Node] = {}
        self._meant: set[int] = set()  # nodes whose type is wrong, which is error enough
        self._modifiers: dict[tuple[int, str], tuple[Any, int]] = {}
        self._links: list[Link] = []

    def _note(self, problem: Problem) -> None:
        self.problems.append(problem)
        if len(self.problems) == MOST_PROBLEMS:
            raise _TooMany

    def parse(self, texts: list[str]) -> Net:
        lines = list(self._lines(texts))
        count_line = self._header(lines)
        for line, text in lines:
            if text.lstrip()[0] in "Ll":
                self._statement(Words(line, text))
        sizes = self._lay_out(count_line)
        for line, text in lines:
            if text.lstrip()[0] not in "Ll":
                self._statement(Words(line, text))
        for layer, (size, words) in self._layers.items():
            for index in range(size if layer in self._starts else 0):
                if self._starts[layer] + index not in self._meant:
                    self._note(
                        words.problem(f"node {layer},{index} has no type. Add a line `N {layer},{index} ...`.", 2)
                    )
        for (at, attribute), (value, _) in self._modifiers.items():
            if at in self._nodes:
                setattr(self._nodes[at], attribute, value)
        self._links.sort(key=lambda link: (link[:3], link.weight is None, link.weight))
        return Net(sizes, [self._nodes[at] for at in sorted(self._nodes)], self._links)

    def _lines(self, texts: list[str]) -> Iterator[tuple[int, str]]:
        last = 1, ""
        for line, text in enumerate(texts, 1):
            if text.lstrip().startswith("*"):
                return
            if len(text.rstrip()) > LONGEST_LINE:
                self._note(Problem(line, 1, text, f"a line is limited to {LONGEST_LINE} characters."))
            elif text.strip():
                yield (last := (line, text.rstrip()))
        self._note(
            Problem(last[0], len(last[1]) + 1, last[1], "no line with a * ends the network. Is the file cut short?")
        )

    def _header(self, lines: list[tuple[int, str]]) -> Words:
        """Takes the first two lines off `lines`, where they are there."""
        words = Words(*(lines[0] if lines else (1, "")))
        if words.text.strip().lower() in ("s", "n"):
            self._random_weights = lines.pop(0)[1].strip().lower() == "n"
        else:
            self._note(words.problem("the first line must be `s`, or `n` for random weights.", 0))
            self._random_weights = True  # unknown, so a missing weight is not called an error
            if lines and len(words.text.split()) == 1 and not words.peek().isdigit():
                del lines[0]
        words = Words(*(lines[0] if lines else (words.line, words.text)))
        if not lines or words.peek().upper() in ("L", "W", "N", "C"):
            self._note(words.problem("the number of layers is missing. It goes on the second line.", 0))
            return words
        del lines[0]
        try:
            self._layer_count = words.whole("the number of layers", 1, MOST_NODES)
            words.end()
        except Mistake as mistake:
            self._note(mistake.problem)
        return words

    def _lay_out(self, count_line: Words) -> list[int]:
        for layer in range(self._layer_count or 0):
            if layer not in self._layers:
                self._note(count_line.problem(f"layer {layer} has no size. Add a line `L {layer} ...`.", 0))
        layers = sorted(self._layers)
        sizes = [self._layers[layer][0] for layer in layers]
        if sum(sizes) > MOST_NODES:
            self._note(count_line.problem(f"a network is limited to {MOST_NODES} nodes.", 0))
            raise _TooMany
        self._starts = dict(zip(layers, itertools.accumulate([0, *sizes]), strict=False))
        return sizes

    def _statement(self, words: Words) -> None:
        try:
            code = words.code("line code", ("L", "W", "N", "C"))
            if code == "W":
                self._link(words)
            elif code == "N":
                self._node(words)
            elif code == "C":
                self._modify(words, self._position(words, "the node")[0], "clamp", words.number("the clamp's value"))
            else:
                self._layer(words)
            words.end()
        except Mistake as mistake:
            self._note(mistake.problem)

    def _layer(self, words: Words) -> None:
        layer = words.whole("layer", 0, (self._layer_count or MOST_NODES) - 1)
        size = words.whole("the number of nodes", 0, MOST_NODES)
        if self._layers.setdefault(layer, (size, words))[0] != size:
            raise words.mistake(f"layer {layer} has another size on line {self._layers[layer][1].line}.")

    def _position(self, words: Words, what: str) -> tuple[int, Place]:
        place = layer, index = words.place(what)
        if layer not in self._starts:
            raise words.mistake(f"layer {layer} is out of range: no L line declares it.")
        if not 0 <= index < (size := self._layers[layer][0]):
            raise words.mistake(
                f"node {layer},{index} is out of range: layer {layer} has {size} nodes, counted from 0."
            )
        return self._starts[layer] + index, place

    def _link(self, words: Words) -> None:
        source, target = self._position(words, "the source")[0], self._position(words, "the target")[0]
        weight = None
        if words.peek() not in ("", "i", "I"):
            weight = words.number("the weight")
        elif not self._random_weights:
            raise words.mistake("the weight is missing. Only a file that starts with `n` may leave it out.", 3)
        inhibits = words.peek() in ("i", "I") and bool(words.take("i"))
        self._links.append(Link(target, source, inhibits, weight, words.line))

    def _node(self, words: Words) -> None:
        at, place = self._position(words, "the node")
        written = words.peek()
        if written.upper() not in ("B", "P") and not (written == "n" and words.is_last()):
            self._meant.add(at)
        code = words.code("node code", ("N", "A", "E", "F", "V", "M", "H", "B", "P"))
        if code == "B":
            self._modify(words, at, "bias", words.number("the bias"))
        elif code == "P":
            self._modify(words, at, "probed", True)
        elif code == "N" and not words.peek():
            if written == "N":
                raise words.mistake("ambiguous: write `n` for noise, or `N` and a sensor's number for infrared.")
            self._modify(words, at, "noisy", True)
        else:
            node = Node(*place, words.line, *_type(words, code))
            if (first := self._nodes.setdefault(at, node)).label != node.label or first.arguments != node.arguments:
                raise words.mistake(f"node {node.name} has two types: line {first.line} makes it {first.label}.", 2)

    def _modify(self, words: Words, at: int, attribute: str, value: object) -> None:
        first, line = self._modifiers.setdefault((at, attribute), (value, words.line))
        if first != value:
            raise words.mistake(f"line {line} gives this node another {attribute}.")


def _type(words: Words, code: str) -> tuple[Kind, tuple[float, ...]]:
    if code in "NA":
        return Kind(code), (words.whole("sensor", 0, 7),)
    if code == "F":
        return Kind.FLOOR, (words.whole("floor sensor", 0, MOST_FLOOR_SENSORS - 1),)
    if code in "EM":
        return Kind(code), (SIDES.index(words.code("side", SIDES)),)
    if code == "V":
        kind = Kind(f"V {words.code('vision code', ('1', '2', '3', '4'))}")
        return kind, (words.whole("pixel", 0, PIXELS - 1),) if kind is Kind.PIXEL else ()
    if (function := words.code("hidden function", ("T", "S", "I"))) != "T":
        return Kind(f"H {function}"), ()
    kind = Kind(f"H T {words.code('threshold code', ('1', '2', '3', '4'))}")
    if kind in (Kind.ABOVE, Kind.BELOW):
        return kind, (words.number("the threshold"),)
    bounds = words.number("the lower bound"), words.number("the upper bound")
    if bounds[0] > bounds[1]:
        raise words.mistake("the bounds are the wrong way round: the lower one goes first.")
    return kind, bounds

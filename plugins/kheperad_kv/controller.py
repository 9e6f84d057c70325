"""One step of a network: a few array operations for each layer."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Controller, Inputs, KheperaError, Needs, Reading, Robot, Sensor, Wheels
from kheperad.api.blocks import Batch
from kheperad_kv.net import FULL_SPEED, PIXELS, UNIT_MM_S, Kind, Net, Node, Options
from kheperad_kv.words import LARGEST_NUMBER

MOST_SHOWN_NODES = 2000

SENSORS: dict[Kind, Sensor] = {
    Kind.INFRARED: "proximity",
    Kind.AMBIENT: "ambient",
    Kind.SPEED: "speeds",
    Kind.FLOOR: "floor",
    Kind.PIXEL: "pixels",
    Kind.MEAN_PIXEL: "pixels",
    Kind.BRIGHTEST: "brightest",
    Kind.DARKEST: "darkest",
}
Floats = NDArray[np.float64]


def _scale(node: Node, options: Options) -> tuple[float, float, float]:
    """Output is `zero + (raw + links + inner) / divisor`. Returns inner, divisor and zero."""
    if node.kind in (Kind.PIXEL, Kind.MEAN_PIXEL):
        return (0, 254, node.bias) if options.vision_range == "unit" else (0, 127, node.bias - 1)
    falling = {Kind.INFRARED: options.ir_zero_crossing, Kind.AMBIENT: options.a_zero_crossover}.get(node.kind)
    return (node.bias, -falling, 1) if falling else (node.bias, FULL_SPEED if node.kind is Kind.SPEED else 1, 0)


def _band(node: Node) -> tuple[float, float]:
    """A threshold node fires between the two. For `outside` they come swapped, and one is enough."""
    first, last = node.arguments[0], node.arguments[-1]
    return {Kind.ABOVE: (first, np.inf), Kind.BELOW: (-np.inf, first), Kind.OUTSIDE: (last, first)}.get(
        node.kind, (first, last)
    )


class _Layer:
    def __init__(self, span: slice, nodes: list[Node], links: Floats, options: Options) -> None:
        """`links` has the columns target, source, inhibits and weight."""
        self.span, self._size = span, len(nodes)
        adding, blocking = links[links[:, 2] == 0], links[links[:, 2] == 1]
        self._targets, self._sources = adding[:, 0].astype(np.intp) - span.start, adding[:, 1].astype(np.intp)
        self._blocked, self._blockers = blocking[:, 0].astype(np.intp) - span.start, blocking[:, 1].astype(np.intp)
        self._weights = adding[:, 3].copy()
        _, self._divisors, self._zeros = np.array([_scale(node, options) for node in nodes], float).T.copy()
        self._scales = any(node.kind.senses for node in nodes)
        self._sigmoids = np.flatnonzero([node.kind is Kind.SIGMOID for node in nodes])
        self._switches = np.flatnonzero([node.kind.startswith("H T") for node in nodes])
        self._lows, self._highs = np.array([_band(nodes[k]) for k in self._switches]).reshape(-1, 2).T.copy()
        self._both = np.array([nodes[k].kind is not Kind.OUTSIDE for k in self._switches], bool)
        self._noisy = np.flatnonzero([node.noisy for node in nodes])

    def step(self, inputs: Floats, carried: Floats, random: np.random.Generator) -> None:
        """`inputs` come with the sensors and biases in them."""
        x, out = inputs[self.span], carried[self.span]
        if len(self._targets):
            x += np.bincount(self._targets, carried[self._sources] * self._weights, self._size)
        np.minimum(self._zeros + x / self._divisors if self._scales else x, LARGEST_NUMBER, out=out)
        np.maximum(out, -LARGEST_NUMBER, out=out)  # a runaway loop saturates, and never becomes NaN
        if len(self._sigmoids):
            out[self._sigmoids] = np.tanh(x[self._sigmoids] * 0.5)  # which is 2 / (1 + exp(-x)) - 1
        if len(self._switches):
            above, below = x[self._switches] > self._lows, x[self._switches] < self._highs
            out[self._switches] = np.where(self._both, above & below, above | below)
        if len(self._noisy):
            out[self._noisy] += random.uniform(-1, 1, len(self._noisy))
        if len(self._blockers):
            out[self._blocked[carried[self._blockers] > 0]] = 0


class NetController(Controller):
    def __init__(self, net: Net, options: Options, robot: Robot, seed: int) -> None:
        self._net, self._random, count = net, np.random.default_rng(seed), len(net.nodes)
        self._options, self._robot = options, robot
        self._declare_needs(options, robot)
        self._inner = np.array([_scale(node, options)[0] for node in net.nodes], float)
        self._inputs = np.zeros(count)
        self._carried = np.zeros(2 * count)  # this step's outputs, then what delayed links carry
        self._outputs, self._delayed = self._carried[:count], self._carried[count:]
        self._motor_nodes = np.flatnonzero([node.kind is Kind.MOTOR for node in net.nodes])
        self._motors = net.motors()
        self._probed = [at for at, node in enumerate(net.nodes) if node.probed]
        self._clamped = {at: node.clamp for at, node in enumerate(net.nodes) if node.clamp is not None}
        self._outputs[list(self._clamped)] = list(self._clamped.values())
        self._first_step = True

        links = np.array([link[:4] for link in net.links], float).reshape(-1, 4)
        unset = np.isnan(links[:, 3])
        links[unset, 3] = self._random.uniform(-10, 10, unset.sum())
        layer_of = np.repeat(np.arange(len(net.layer_sizes)), net.layer_sizes)
        links[:, 1] += count * (layer_of[links[:, 1].astype(int)] >= layer_of[links[:, 0].astype(int)])
        self._links, self._is_by_chance = links, unset.any() or any(node.noisy for node in net.nodes)
        self._any_delayed = bool((links[:, 1] >= count).any())
        ends = np.cumsum([0, *net.layer_sizes]).tolist()
        cuts = np.searchsorted(links[:, 0], ends)
        self._layers = [
            _Layer(span := slice(*ends[k : k + 2]), net.nodes[span], links[cuts[k] : cuts[k + 1]], options)
            for k, size in enumerate(net.layer_sizes)
            if size
        ]

    def _declare_needs(self, options: Options, robot: Robot) -> None:
        """Also works out where each sensor node finds its value in the list that `_raw` makes."""
        nodes = self._net.nodes
        if self._net.sees and (robot.camera is None or robot.camera.pixels != PIXELS):
            raise KheperaError(f"its V nodes need a K213 turret, or another camera of {PIXELS} pixels.")
        floor = len(robot.floor_mm)
        if lacking := next((node for node in nodes if node.kind is Kind.FLOOR and node.arguments[0] >= floor), None):
            has = f"only {floor}, counted from 0" if floor else "none"
            raise KheperaError(
                f"line {lacking.line}: {lacking.label} is a floor sensor, and this {robot.model} has {has}."
            )
        kinds = {node.kind for node in nodes}
        used = {int(node.arguments[0]) for node in nodes if node.kind is Kind.PIXEL}
        pixels = tuple(range(PIXELS) if Kind.MEAN_PIXEL in kinds else sorted(used))
        self._kinds = [kind for kind in SENSORS if kind in kinds]
        sensors = tuple(dict.fromkeys(SENSORS[kind] for kind in self._kinds))
        self.needs = Needs(sensors, pixels, options.vision_sample, khepera_ring=True, motors=Kind.MOTOR in kinds)
        values = {Kind.INFRARED: range(8), Kind.AMBIENT: range(8), Kind.SPEED: range(2), Kind.PIXEL: pixels}
        values[Kind.FLOOR] = range(floor)
        slots = [(kind, value) for kind in self._kinds for value in values.get(kind, [0])]
        slot_of = {slot: index for index, slot in enumerate(slots, 1)}
        self._slots = np.array([slot_of.get((n.kind, int(sum(n.arguments))), 0) for n in nodes], np.intp)

    def _raw(self, reading: Reading) -> Floats:
        values = [0.0]  # for the nodes that have no sensor
        for kind in self._kinds:
            if kind is Kind.SPEED:
                values += [speed / UNIT_MM_S for speed in reading.speeds.values]
            elif kind is Kind.FLOOR:
                values += reading.floor.values
            elif kind is Kind.MEAN_PIXEL:
                values.append(sum(reading.pixels.raw) / PIXELS)
            else:
                values += getattr(reading, SENSORS[kind]).raw
        return np.array(values)

    def step(self, reading: Reading) -> Wheels:
        if self._any_delayed:
            self._delayed[:] = self._outputs
            self._delayed[self._motor_nodes] = np.clip(self._outputs[self._motor_nodes] / FULL_SPEED, -1, 1)
        self._inputs = self._raw(reading)[self._slots] + self._inner
        clamps = list(self._clamped.items())[::-1] if self._first_step else []
        for layer in self._layers:
            layer.step(self._inputs, self._carried, self._random)
            while clamps and clamps[-1][0] < layer.span.stop:
                at, output = clamps.pop()
                self._outputs[at] = output
        self._first_step = False
        left, right = (self._outputs.item(self._motors[side]) if side in self._motors else 0.0 for side in (0, 1))
        return left * UNIT_MM_S, right * UNIT_MM_S

    def _input_of(self, node: Node, inputs: Inputs) -> tuple[float, ...]:
        """What `_raw` does for this node, as the first columns of its row in a compiled program."""
        if not node.kind.senses:
            return 0, 0, 1, 0, False, 1
        channel, index = inputs.channels[SENSORS[node.kind]], int(sum(node.arguments))
        first = channel.span.start + (self.needs.pixels.index(index) if node.kind is Kind.PIXEL else index)
        if node.kind in (Kind.SPEED, Kind.FLOOR):
            return first, 1, 1, 0, False, UNIT_MM_S if node.kind is Kind.SPEED else 1
        count = PIXELS if node.kind is Kind.MEAN_PIXEL else 1
        return first, count, channel.units.counts, channel.units.zero, True, count

    def batch(self, seeds: NDArray[np.uint32]) -> Batch | None:
        """A network with noise or random weights has none, since its chance is numpy's."""
        if self._is_by_chance:
            return None
        from kheperad_kv import batch  # numba is slow to import

        rules = {Kind.MOTOR: batch.MOTOR, Kind.SIGMOID: batch.SIGMOID, Kind.OUTSIDE: batch.OUTSIDE}
        inputs, nodes = Inputs(self.needs, self._robot), []
        incoming = np.bincount(self._links[:, 0].astype(int), minlength=len(self._net.nodes))
        for at, node in enumerate(self._net.nodes):
            switches = node.kind.startswith("H T")
            rule = (
                rules.get(node.kind, batch.WITHIN if switches else batch.LINEAR),
                *(_band(node) if switches else (0, 0)),
            )
            scale, clamp = _scale(node, self._options), self._clamped.get(at, np.nan)
            nodes.append((*self._input_of(node, inputs), *scale, *rule, clamp, incoming[at]))
        motors = [self._motors.get(side, -1) for side in (0, 1)]
        return batch.batch_of(np.array(nodes, float), self._links[:, 1:], motors, len(seeds))

    def telemetry(self) -> Mapping[str, Any]:
        nodes = self._net.nodes
        probes = {
            nodes[at].name: {"input": self._inputs.item(at), "output": self._outputs.item(at)} for at in self._probed
        }
        shown = self._layers if len(nodes) <= MOST_SHOWN_NODES else []
        activations = [self._outputs[layer.span].tolist() for layer in shown]
        motors = {
            f"{row},{at - layer.span.start}": ("left", "right")[side]
            for side, at in self._motors.items()
            for row, layer in enumerate(shown)
            if layer.span.start <= at < layer.span.stop
        }
        return {"probes": probes, "activations": activations, "motor_labels": motors}

    def snapshot(self) -> bytes:
        header = json.dumps([self._first_step, self._random.bit_generator.state])
        return f"{header}\n".encode() + self._outputs.tobytes()

    def restore(self, snapshot: bytes) -> None:
        header, _, outputs = snapshot.partition(b"\n")
        self._first_step, self._random.bit_generator.state = json.loads(header)
        self._outputs[:] = np.frombuffer(outputs)

"""From genomes to the kernel's state, and the controller that the daemon runs."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from kheperad.api import Bits, Controller, Encoding, KheperaError, Needs, Robot
from kheperad.batch import Batch, BatchController, blocks
from kheperad_snn import kernel, show, template
from kheperad_snn.network import DELAYS, PIXELS, Network
from kheperad_snn.wiring import Wiring, decode, from_reals


class SpikingEncoding(Encoding):
    def __init__(self, network: Network, robot: Robot) -> None:
        self.network, self.space, self.parameters = network, Bits(network.bits), msgspec.to_builtins(network)
        self._optics = None if network.input == "proximity" else robot.camera
        if network.input == "proximity":
            self.needs = Needs(("proximity",), khepera_ring=True)
        elif self._optics and self._optics.pixels >= PIXELS:
            self.needs = Needs(("pixels",), self._optics.spread(PIXELS))
        else:
            raise KheperaError(
                f"{network.input} input needs a camera of {PIXELS} pixels or more. Choose one with the daemon's "
                "--camera, or an experiment's robot.camera."
            )
        self.words = -(-network.sources // 32)
        self.raster = kernel.CHANCES + network.inputs + 1
        self._first_neuron = self.raster + network.updates * self.words
        self._learning_rows = 2 * network.sources * (network.plasticity > 0)
        synapse_rows = (1 + network.weight_bits) * self.words
        self._neuron_rows = kernel.SYNAPSES + synapse_rows + network.window + self._learning_rows

    @property
    def genes(self) -> int:
        return template.GENES if self.network.template == "silence" else self.network.genes

    def from_reals(self, reals: NDArray[np.float64]) -> NDArray[np.uint8]:
        if self.network.template == "silence":
            reals = template.silence_detectors(self.network, reals)
        return from_reals(self.network, reals)

    def batch(self, genomes: NDArray[np.uint8], seeds: NDArray[np.uint32]) -> Batch:
        net, wiring = self.network, decode(self.network, genomes)
        constants = {
            kernel.INPUTS: net.inputs,
            kernel.NEURONS: net.neurons,
            kernel.UPDATES: net.updates,
            kernel.WINDOW: net.window,
            kernel.WORDS: self.words,
            kernel.PLANES: net.weight_bits,
            kernel.DELAY: 0 if "delay" in net.evolved else net.delay,
            kernel.DELAYS: DELAYS if "delay" in net.evolved else 1,
            kernel.LAPLACE: net.input == "laplace",
            kernel.FIRST_NEURON: self._first_neuron,
            kernel.NEURON_ROWS: self._neuron_rows,
            kernel.MM_S_PER_SPIKE: net.top_speed_mm_s / math.ceil(net.updates / 2),
            kernel.WEIGHT_STEP: wiring.weight_step,
            kernel.LEARNS: net.plasticity > 0,
            kernel.TRACE_DECAY: math.exp(-1 / net.tau_plasticity),
            kernel.HEAVIEST: 2 * net.max_weight,
            kernel.ALIKE: set(net.evolved) <= {"plasticity"},
        }
        end = self._first_neuron + net.neurons * self._neuron_rows
        rows = np.zeros((end + self._learning_rows, len(genomes)), np.float32)
        self._fill(rows[self._first_neuron : end].reshape(net.neurons, self._neuron_rows, -1).T, wiring)
        state = blocks(rows, repeats=len(seeds) // len(genomes))
        state[:, kernel.RANDOM] = blocks(seeds.view(np.float32)[None])[:, 0]
        return Batch(kernel.step, np.array([constants[k] for k in sorted(constants)], np.float32), state)

    def _fill(self, neurons: NDArray[np.float32], wiring: Wiring) -> None:
        """`neurons` is (individual, row, neuron)."""
        net = self.network
        membrane, synapse = (
            np.exp(-1.0 / wiring.tau_membrane.astype(float)),
            np.exp(-1.0 / wiring.tau_synapse.astype(float)),
        )
        slow, fast = (membrane, membrane * synapse) if net.psp == "product" else (synapse, membrane)
        age = net.window + 1 - wiring.delay
        values = {
            kernel.THRESHOLD: wiring.threshold,
            kernel.INHIBITORS: -np.minimum(wiring.levels, 0).sum(2),
            kernel.OWN_DELAY: wiring.delay,
            kernel.RATE: wiring.plasticity,
            kernel.SLOW_DECAY: slow,
            kernel.SLOW_TAIL: slow**age,
            kernel.FAST_DECAY: fast,
            kernel.FAST_TAIL: fast**age,
            kernel.AFTER_DECAY: membrane,
            kernel.AFTER_END: membrane ** (net.window - 0.5),
        }
        for row, value in values.items():
            neurons[:, row] = value
        masks = [wiring.levels < 0, *(abs(wiring.levels) >> plane & 1 for plane in range(net.weight_bits))]
        for row, mask in enumerate(masks, kernel.SYNAPSES):
            padded = np.zeros((*mask.shape[:2], 32 * self.words), bool)
            padded[:, :, : net.sources] = mask
            words = np.packbits(padded, axis=2, bitorder="little").view(np.float32)
            neurons[:, row : row + len(masks) * self.words : len(masks)] = words.swapaxes(1, 2)
        if self._learning_rows:
            neurons[:, -self._learning_rows :: 2] = wiring.weights.swapaxes(1, 2)
            neurons[:, 1 - self._learning_rows :: 2] = np.sign(wiring.levels).swapaxes(1, 2)

    def controller(self, genome: NDArray[np.uint8], seed: int) -> Controller:
        return SpikingController(self, genome, seed)

    def describe(self, genome: NDArray[np.uint8]) -> str:
        return show.describe(self.network, genome)

    def draw(self, genome: NDArray[np.uint8]) -> str:
        return show.draw(self.network, genome)


class SpikingController(BatchController):
    def __init__(self, encoding: SpikingEncoding, bits: NDArray[np.uint8], seed: int) -> None:
        self._encoding, self._bits = encoding, bits
        self._names = encoding.network.source_names()
        super().__init__(encoding.needs, seed)

    def batch(self, seeds: NDArray[np.uint32]) -> Batch:
        return self._encoding.batch(self._bits[None], seeds)

    def telemetry(self) -> Mapping[str, Any]:
        """For each receptor and interneuron, the updates of the last cycle in which it spiked."""
        encoding, updates = self._encoding, self._encoding.network.updates
        words = self.state[encoding.raster : encoding.raster + updates * encoding.words, 0].copy()
        raster = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(updates, -1).T.tolist()
        spikes = {name: [t for t, bit in enumerate(row) if bit] for name, row in zip(self._names, raster, strict=False)}
        return {"spikes": spikes, "updates": updates}

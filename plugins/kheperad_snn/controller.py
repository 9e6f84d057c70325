"""From genomes to the kernel's state, and the controller that the daemon runs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Needs
from kheperad.batch import Batch, BatchController, blocks
from kheperad_snn import kernel
from kheperad_snn.network import DELAYS, PIXELS, Network
from kheperad_snn.wiring import Wiring, decode

MOST_UNROLLED_WORDS = 4
MOTORS = {"n0": "left forward", "n1": "left back", "n2": "right forward", "n3": "right back"}


class Packing:
    """Where one kind of network has each of its numbers in the kernel's state."""

    def __init__(self, network: Network, scales: Sequence[float]) -> None:
        self.network, self._gains = network, [1 / scale for scale in scales]
        self.words = -(-network.sources // 32)
        self.raster = kernel.CHANCES + -(-network.input_count // 8) * 8 + 1
        self._first_neuron = self.raster + network.updates * self.words
        self._learning_rows = 2 * network.sources * (network.plasticity > 0)
        synapse_rows = (1 + network.weight_bits) * self.words
        self._neuron_rows = kernel.SYNAPSES + synapse_rows + network.window + self._learning_rows
        is_plain = network.weight_bits == 1 and "delay" not in network.evolved and not network.plasticity
        self._words_compiled = self.words if is_plain and self.words <= MOST_UNROLLED_WORDS else 0

    def batch(self, genomes: NDArray[np.uint8], seeds: NDArray[np.uint32]) -> Batch:
        net, wiring = self.network, decode(self.network, genomes)
        constants = {
            kernel.INPUTS: net.input_count,
            kernel.NEURONS: net.neurons,
            kernel.UPDATES: net.updates,
            kernel.WINDOW: net.window,
            kernel.WORDS: self.words,
            kernel.PLANES: net.weight_bits,
            kernel.DELAY: 0 if "delay" in net.evolved else net.delay,
            kernel.DELAYS: DELAYS if "delay" in net.evolved else 1,
            kernel.FILTERED: PIXELS if net.input == "laplace" else 0,
            kernel.FIRST_NEURON: self._first_neuron,
            kernel.NEURON_ROWS: self._neuron_rows,
            kernel.MM_S_PER_SPIKE: net.top_speed_mm_s / math.ceil(net.updates / 2),
            kernel.WEIGHT_STEP: wiring.weight_step,
            kernel.LEARNS: net.plasticity > 0,
            kernel.TRACE_DECAY: math.exp(-1 / net.tau_plasticity),
            kernel.HEAVIEST: 2 * net.max_weight,
            kernel.ALIKE: set(net.evolved) <= {"plasticity"},
            kernel.RASTER: self.raster,
        }
        end = self._first_neuron + net.neurons * self._neuron_rows
        rows = np.zeros((end + self._learning_rows, len(genomes)), np.float32)
        self._fill(rows[self._first_neuron : end].reshape(net.neurons, self._neuron_rows, -1).T, wiring)
        state = blocks(rows, repeats=len(seeds) // len(genomes))
        state[:, kernel.RANDOM] = blocks(seeds.view(np.float32)[None])[:, 0]
        numbers = np.array([*(constants[k] for k in range(kernel.GAINS)), *self._gains], np.float32)
        return Batch(kernel.compiled(self._words_compiled), numbers, state)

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


class SpikingController(BatchController):
    def __init__(self, packing: Packing, needs: Needs, bits: NDArray[np.uint8], seed: int) -> None:
        self._packing, self._bits = packing, bits
        self._names = packing.network.source_names()
        super().__init__(needs, seed)

    def batch(self, seeds: NDArray[np.uint32]) -> Batch:
        return self._packing.batch(self._bits[None], seeds)

    def telemetry(self) -> Mapping[str, Any]:
        """For each receptor and interneuron, the updates of the last cycle in which it spiked."""
        packing, updates = self._packing, self._packing.network.updates
        words = self.state[packing.raster : packing.raster + updates * packing.words, 0].copy()
        raster = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(updates, -1).T.tolist()
        spikes = {name: [t for t, bit in enumerate(row) if bit] for name, row in zip(self._names, raster, strict=False)}
        return {"spikes": spikes, "updates": updates, "motor_labels": MOTORS}

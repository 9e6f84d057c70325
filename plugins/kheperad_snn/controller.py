"""From genomes to the kernel's state, and the controller that the daemon runs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Encoding, KheperaError, Needs, Optics, Robot, Source
from kheperad.batch import Batch, BatchController, blocks
from kheperad_snn import genome, kernel
from kheperad_snn.network import PIXELS, Network
from kheperad_snn.wiring import Wiring, decode, from_text


def _same_view(a: Optics, b: Optics) -> bool:
    return math.isclose(a.fov_deg, b.fov_deg, rel_tol=0.01) and math.isclose(a.blur_deg, b.blur_deg, abs_tol=0.05)


class SpikingEncoding(Encoding):
    def __init__(self, network: Network, robot: Robot) -> None:
        self.network, self.bits = network, network.bits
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
        self._neuron_rows = kernel.SYNAPSES + 2 * self.words + network.window

    def batch(self, genomes: NDArray[np.uint8], seeds: NDArray[np.uint32]) -> Batch:
        net = self.network
        constants = (
            *(
                net.inputs,
                net.neurons,
                net.updates,
                net.window,
                self.words,
                net.delay,
                net.input == "laplace",
            ),
            *(net.top_speed_mm_s / math.ceil(net.updates / 2), self._first_neuron, self._neuron_rows),
        )
        rows = np.zeros((self._first_neuron + net.neurons * self._neuron_rows, len(genomes)), np.float32)
        rows[kernel.RANDOM] = seeds.view(np.float32)
        self._fill(rows[self._first_neuron :].reshape(net.neurons, self._neuron_rows, -1).T, decode(net, genomes))
        return Batch(kernel.step, np.array(constants, np.float32), blocks(rows))

    def _fill(self, neurons: NDArray[np.float32], wiring: Wiring) -> None:
        """`neurons` is (individual, row, neuron)."""
        net = self.network
        membrane, synapse = (
            np.exp(-1.0 / wiring.tau_membrane.astype(float)),
            np.exp(-1.0 / wiring.tau_synapse.astype(float)),
        )
        slow, fast = (membrane, membrane * synapse) if net.psp == "product" else (synapse, membrane)
        age = net.window + 1 - wiring.delay
        neurons[:, kernel.THRESHOLD], neurons[:, kernel.INHIBITORS] = (
            wiring.threshold,
            (wiring.weights < 0).sum(2),
        )
        neurons[:, kernel.SLOW_DECAY], neurons[:, kernel.SLOW_TAIL] = slow, slow**age
        neurons[:, kernel.FAST_DECAY], neurons[:, kernel.FAST_TAIL] = fast, fast**age
        neurons[:, kernel.AFTER_DECAY], neurons[:, kernel.AFTER_END] = (
            membrane,
            membrane ** (net.window - 0.5),
        )
        for pair, synapses in enumerate((wiring.weights != 0, wiring.weights < 0)):
            padded = np.zeros((*synapses.shape[:2], 32 * self.words), bool)
            padded[:, :, : net.sources] = synapses
            words = np.packbits(padded, axis=2, bitorder="little").view(np.float32)
            neurons[:, kernel.SYNAPSES + pair : kernel.SYNAPSES + 2 * self.words : 2] = words.swapaxes(1, 2)

    def file(self, bits: NDArray[np.uint8], origin: Mapping[str, Any]) -> bytes:
        return genome.write(genome.Genome(self.network, self._optics, "".join(map(str, bits)), dict(origin)))

    def genome(self, source: Source) -> NDArray[np.uint8]:
        stored = genome.read(source)
        if stored.network != self.network:
            raise KheperaError(f"{source.name}: its network is not this experiment's: {stored.network}.")
        if stored.optics and self._optics and not (source.force or _same_view(stored.optics, self._optics)):
            raise KheperaError(
                f"{source.name}: evolved for a camera of {stored.optics}, but this one has {self._optics}. "
                "Choose the right --camera, or pass --force."
            )
        return from_text(stored.bits)


class SpikingController(BatchController):
    def __init__(self, encoding: SpikingEncoding, bits: NDArray[np.uint8], seed: int) -> None:
        self._encoding, self._bits = encoding, bits
        self._names = encoding.network.source_names()
        super().__init__(encoding.needs, seed)

    def batch(self, seeds: NDArray[np.uint32]) -> Batch:
        return self._encoding.batch(np.tile(self._bits, (len(seeds), 1)), seeds)

    def telemetry(self) -> Mapping[str, Any]:
        """For each receptor and interneuron, the updates of the last cycle in which it spiked."""
        encoding, updates = self._encoding, self._encoding.network.updates
        words = self.state[encoding.raster : encoding.raster + updates * encoding.words, 0].copy()
        raster = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(updates, -1).T.tolist()
        spikes = {name: [t for t, bit in enumerate(row) if bit] for name, row in zip(self._names, raster, strict=False)}
        return {"spikes": spikes, "updates": updates}

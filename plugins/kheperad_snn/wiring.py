"""What a genome's bits mean."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kheperad_snn.network import Network


@dataclass(frozen=True)
class Wiring:
    """Of many networks at once. The first axis is the individual."""

    weights: NDArray[np.float32]
    """(individual, target neuron, source), signed. 0 is no connection."""
    threshold: NDArray[np.float32]
    """This and the rest are (individual, neuron)."""
    tau_membrane: NDArray[np.float32]
    tau_synapse: NDArray[np.float32]
    delay: NDArray[np.float32]


def decode(network: Network, genomes: NDArray[np.uint8]) -> Wiring:
    """Each neuron has a block: its sign, then a bit for each source."""
    blocks = genomes.reshape(len(genomes), network.neurons, -1)
    signs = np.ones((len(genomes), 1, network.sources), np.float32)
    signs[:, 0, network.inputs + 1 :] = 2.0 * blocks[:, :, 0] - 1
    fixed = (network.threshold, network.tau_membrane, network.tau_synapse, network.delay)
    return Wiring(blocks[:, :, 1:] * signs, *(np.full(blocks.shape[:2], value, np.float32) for value in fixed))


def from_text(bits: str) -> NDArray[np.uint8]:
    return np.frombuffer(bits.encode(), np.uint8) - np.uint8(ord("0"))

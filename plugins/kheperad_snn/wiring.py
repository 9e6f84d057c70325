"""What a genome's bits mean.

Each neuron has a block: its sign, then a synapse from each source, then the parameters that evolve. With a
sign per synapse, the neuron has none and each synapse begins with one. Numbers have their highest bit first.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad_snn.network import DELAYS, PARAMETER_BITS, Network

Floats = NDArray[np.float32]
_STEPS = 2**PARAMETER_BITS


@dataclass(frozen=True)
class Wiring:
    """Of many networks at once. The first axis is the individual."""

    levels: NDArray[np.int32]
    """(individual, target neuron, source): weights in whole steps, signed. 0 is no connection."""
    weight_step: float
    threshold: Floats
    """This and the rest are (individual, neuron)."""
    tau_membrane: Floats
    tau_synapse: Floats
    delay: Floats
    plasticity: Floats

    @property
    def weights(self) -> Floats:
        return (self.levels * self.weight_step).astype(np.float32)


def _numbers(bits: NDArray[np.uint8]) -> NDArray[np.int32]:
    numbers = bits[..., 0].astype(np.int32)
    for place in range(1, bits.shape[-1]):
        numbers = 2 * numbers + bits[..., place]
    return numbers


def _bits(numbers: NDArray[Any], width: int) -> NDArray[np.uint8]:
    return ((numbers.astype(np.int32)[..., None] >> np.arange(width)[::-1]) & 1).astype(np.uint8)


def _parameter(name: str, given: float, level: NDArray[np.int32]) -> NDArray[Any]:
    if name == "delay":
        return np.asarray(level * DELAYS // _STEPS)
    if name == "plasticity":
        return np.asarray(given * level / (_STEPS - 1))
    return np.asarray(given * 4.0 ** (2 * level / _STEPS - 1))  # from a quarter of it to nearly four times


def decode(network: Network, genomes: NDArray[np.uint8]) -> Wiring:
    blocks, own_sign = genomes.reshape(len(genomes), network.neurons, -1), network.signs == "neuron"
    shape, end = blocks.shape[:2], own_sign + network.sources * network.synapse_bits
    synapses = blocks[:, :, own_sign:end].reshape(*shape, network.sources, -1)
    if own_sign:
        excites = np.ones((len(genomes), 1, network.sources), np.int32)
        excites[:, 0, network.input_count + 1 :] = blocks[:, :, 0]
    else:
        excites = synapses[..., 0].astype(np.int32)
    names = ("threshold", "tau_membrane", "tau_synapse", "delay", "plasticity")
    parameters = {name: np.full(shape, getattr(network, name), np.float32) for name in names}
    for index, name in enumerate(network.evolved):
        level = _numbers(blocks[:, :, end + index * PARAMETER_BITS :][:, :, :PARAMETER_BITS])
        parameters[name][:] = _parameter(name, getattr(network, name), level)
    levels = _numbers(synapses[..., -network.weight_bits :]) * (2 * excites - 1)
    return Wiring(levels, network.max_weight / (2**network.weight_bits - 1), **parameters)


def silenced(network: Network, genome: NDArray[np.uint8], source: int) -> NDArray[np.uint8]:
    """A receptor loses its synapses. A neuron loses all its input, and so never spikes."""
    blocks, neuron = genome.reshape(network.neurons, -1).copy(), source - network.input_count - 1
    if neuron >= 0:
        blocks[neuron] = 0
    else:
        first = (network.signs == "neuron") + source * network.synapse_bits
        blocks[:, first : first + network.synapse_bits] = 0
    return blocks.ravel()


def from_reals(network: Network, reals: NDArray[np.float64]) -> NDArray[np.uint8]:
    """One number from -1 to 1 for each neuron's sign, each synapse and each parameter, in the genome's order."""
    blocks, own_sign = np.clip(reals, -1, 1).reshape(len(reals), network.neurons, -1), int(network.signs == "neuron")
    signs, synapses, parameters = np.split(blocks, [own_sign, own_sign + network.sources], axis=2)
    size = _bits(
        np.rint(((synapses + 1) / 2 if own_sign else abs(synapses)) * (2**network.weight_bits - 1)), network.weight_bits
    )
    fields = [signs > 0, size if own_sign else np.concatenate([synapses[..., None] > 0, size], axis=3)]
    fields.append(_bits(np.rint((parameters + 1) / 2 * (_STEPS - 1)), PARAMETER_BITS))
    per_neuron = np.concatenate([field.reshape(*blocks.shape[:2], field[0, 0].size) for field in fields], axis=2)
    return per_neuron.reshape(len(reals), -1).astype(np.uint8)

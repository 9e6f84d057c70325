"""The network as docs/spiking.md words it, slowly. It is the oracle for the kernel."""

import math


def psp(network, age, tau_membrane, tau_synapse, delay):
    x = age - delay
    if x <= 0 or age > network.window:
        return 0.0
    if network.psp == "difference":
        return math.exp(-x / tau_synapse) - math.exp(-x / tau_membrane)
    return math.exp(-x / tau_membrane) * (1 - math.exp(-x / tau_synapse))


class PlainNetwork:
    def __init__(self, network, bits):
        self.network, size = network, 1 + network.sources
        blocks = [[int(bit) for bit in bits[k * size : (k + 1) * size]] for k in range(network.neurons)]
        signs = [1] * (network.inputs + 1) + [1 if block[0] else -1 for block in blocks]
        self.weights = [[sign * bit for sign, bit in zip(signs, block[1:], strict=True)] for block in blocks]
        self.parameters = [(network.threshold, network.tau_membrane, network.tau_synapse, network.delay)] * len(blocks)
        self.history = []  # for each update, the sources that spiked

    def potential(self, neuron):
        """Less the threshold."""
        threshold, *shape = self.parameters[neuron]
        recent = list(enumerate(self.history[: -self.network.window - 1 : -1], 1))
        u = sum(psp(self.network, age, *shape) * self.input(neuron, age, spikes) for age, spikes in recent)
        own = [age for age, spikes in recent if self.network.inputs + 1 + neuron in spikes]
        return u - (math.exp(-own[0] / shape[0]) if own else 0) - threshold

    def input(self, neuron, age, spikes):
        return sum(self.weights[neuron][source] for source in spikes)

    def update(self, receptor_spikes):
        first, last = self.network.inputs + 1, self.history[-1] if self.history else set()
        fired = {first + k for k in range(self.network.neurons) if first + k not in last and self.potential(k) >= 0}
        self.history.append(set(receptor_spikes) | fired)
        return self.history[-1]

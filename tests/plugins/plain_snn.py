"""The network as docs/spiking.md words it, slowly. It is the oracle for the kernel."""

import math

PARAMETERS = {
    **dict.fromkeys(("threshold", "tau_membrane", "tau_synapse"), lambda given, level: given * 2 ** (level / 4 - 2)),
    "delay": lambda given, level: level // 4,
    "plasticity": lambda given, level: given * level / 15,
}


def psp(network, age, tau_membrane, tau_synapse, delay):
    x = age - delay
    if x <= 0 or age > network.window:
        return 0.0
    if network.psp == "difference":
        return math.exp(-x / tau_synapse) - math.exp(-x / tau_membrane)
    return math.exp(-x / tau_membrane) * (1 - math.exp(-x / tau_synapse))


class PlainNetwork:
    def __init__(self, network, bits):
        self.network, self.first = network, network.input_count + 1
        unread = iter(bits)

        def number(width):
            return int("".join(str(next(unread)) for _ in range(width)), 2)

        neuron_signs, self.signs, self.sizes, self.parameters = [], [], [], []
        for _ in range(network.neurons):
            neuron_signs += [2 * number(1) - 1] if network.signs == "neuron" else []
            synapses = [
                (2 * number(1) - 1 if network.signs == "synapse" else None, number(network.weight_bits))
                for _ in range(network.sources)
            ]
            self.signs.append([sign if size else 0 for sign, size in synapses])
            self.sizes.append([network.max_weight * size / (2**network.weight_bits - 1) for _, size in synapses])
            own = {name: getattr(network, name) for name in PARAMETERS}
            for name in network.evolved:
                own[name] = PARAMETERS[name](own[name], number(4))
            self.parameters.append(own)
        shared = [1] * self.first + neuron_signs
        self.signs = [[shared[k] if sign is None else sign for k, sign in enumerate(row)] for row in self.signs]
        self.history = []  # for each update: the sources that spiked, and what that gives each neuron

    def potential(self, neuron):
        """Less the threshold."""
        own = self.parameters[neuron]
        recent = list(enumerate(self.history[: -self.network.window - 1 : -1], 1))
        shape = own["tau_membrane"], own["tau_synapse"], own["delay"]
        u = sum(psp(self.network, age, *shape) * inputs[neuron] for age, (_, inputs) in recent)
        return u - self.trace(self.first + neuron, own["tau_membrane"], self.network.window) - own["threshold"]

    def trace(self, source, tau, window):
        """Of its last spike."""
        ages = (age for age, (spikes, _) in enumerate(self.history[: -window - 1 : -1], 1) if source in spikes)
        return math.exp(-next(ages, math.inf) / tau)

    def learn(self, spikes):
        traces = [self.trace(source, self.network.tau_plasticity, 200) for source in range(self.network.sources)]
        for neuron, sizes in enumerate(self.sizes):
            target, rate = self.first + neuron, self.parameters[neuron]["plasticity"]
            for source, size in enumerate(sizes):
                change = (target in spikes) * traces[source] - (source in spikes) * traces[target]
                sizes[source] = min(max(size + rate * change, 0), 2 * self.network.max_weight)

    def update(self, receptor_spikes):
        last = self.history[-1][0] if self.history else set()
        free = [k for k in range(self.network.neurons) if self.first + k not in last]
        spikes = set(receptor_spikes) | {self.first + k for k in free if self.potential(k) >= 0}
        if self.network.plasticity:
            self.learn(spikes)
        inputs = [sum(signs[k] * sizes[k] for k in spikes) for signs, sizes in zip(self.signs, self.sizes, strict=True)]
        self.history.append((spikes, inputs))
        return spikes

"""The neuron equation, for 16 networks at a time.

A postsynaptic potential is the difference of two decaying exponentials. So instead of summing over
past spikes, each neuron keeps two running sums, adds the spikes that have just come through the delay,
and takes out those that have just left the window. One update's spikes are bits in words, and a
neuron counts its inputs with one popcount per word and bit of weight. Weights that learn are floats instead.
"""

from kheperad.batch import STEP, Array, inline, kernel, random_bits
from kheperad.lanes import (
    Floats,
    Mask,
    bits,
    floats,
    load,
    load_bits,
    maximum,
    minimum,
    popcount,
    store,
    to_bits,
    to_floats,
    where,
)

# constants
INPUTS, NEURONS, UPDATES, WINDOW, WORDS, PLANES, DELAY, DELAYS, LAPLACE, FIRST_NEURON, NEURON_ROWS = range(11)
MM_S_PER_SPIKE, WEIGHT_STEP, LEARNS, TRACE_DECAY, HEAVIEST = range(11, 16)
# rows of the state: these, then each receptor's chance, each update's spike words, and the neurons. If it
# learns, a pair (spiked, trace) for each source follows.
RANDOM, RING_SLOT, CHANCES = range(3)
# rows of a neuron: these, then for each word its inhibitory synapses and each bit of their weights, and a ring
# of its recent input. If it learns, a pair (weight, sign) for each source follows.
SLOW, FAST, AFTER, COUNT, THRESHOLD, INHIBITORS, OWN_DELAY, RATE = range(8)
SLOW_DECAY, FAST_DECAY, SLOW_TAIL, FAST_TAIL, AFTER_DECAY, AFTER_END, SYNAPSES = range(8, 15)

TINY = 1e-20
"""Keeps silent neurons' sums from decaying into denormal numbers, which some CPUs are very slow with."""


@inline
def set_chances(state: Array, inputs: Array, count: int, laplace: bool) -> None:
    for k in range(count):
        value = load(inputs, k)
        if laplace:
            value = abs(value - (load(inputs, max(k - 1, 0)) + load(inputs, min(k + 1, count - 1))) * 0.5)
        store(state, CHANCES + k, to_bits(value * 2.0**24))
    store(state, CHANCES + count, bits(2**24))  # the bias receptor


@inline
def fire_receptors(state: Array, receptors: int, words: int, before: int, now: int) -> None:
    """All receptors fit in the first word. One good random number starts a cheap sequence for them."""
    random, spikes, bit = random_bits(state, RANDOM) | 1, bits(0), bits(1)
    for k in range(receptors):
        random *= 0x93D765DD
        spikes = where((random >> 8) < load_bits(state, CHANCES + k), spikes | bit, spikes)
        bit += bit
    store(state, now, spikes & ~load_bits(state, before))
    for word in range(1, words):
        store(state, now + word, bits(0))


@inline
def net_input(state: Array, neuron: int, words: int, planes: int, spikes: int) -> Floats:
    """Excitation less inhibition, in steps of weight. Flipping the inhibitory bits lets one popcount find both."""
    count = bits(0)
    for word in range(words):
        row = neuron + SYNAPSES + (1 + planes) * word
        flipped = load_bits(state, spikes + word) ^ load_bits(state, row)
        for plane in range(planes):
            count += popcount(flipped & load_bits(state, row + 1 + plane)) << plane
    return to_floats(count) - load(state, neuron + INHIBITORS)


@inline
def learnt_input(state: Array, weights: int, traces: int, sources: int) -> Floats:
    total = floats(0.0)
    for pair in range(0, 2 * sources, 2):
        total += load(state, weights + pair) * load(state, traces + pair)
    return total


@inline
def learn(constants: Array, state: Array, spikes: int, traces: int, receptors: int) -> None:
    """A synapse grows when its target spikes after its source, and shrinks when it spikes before."""
    neurons, stride = int(constants[NEURONS]), int(constants[NEURON_ROWS])
    pairs = 2 * (receptors + neurons)
    for pair in range(0, pairs, 2):
        trace = maximum(load(state, traces + pair), load(state, traces + pair + 1))
        store(state, traces + pair + 1, where(trace > 1e-6, trace * constants[TRACE_DECAY], 0.0))
        store(state, traces + pair, to_floats((load_bits(state, spikes + (pair >> 6)) >> ((pair >> 1) & 31)) & 1))
    for index in range(neurons):
        neuron, own = int(constants[FIRST_NEURON]) + index * stride, traces + 2 * (receptors + index)
        rate, weights = load(state, neuron + RATE), neuron + stride - pairs
        growth, decline = rate * load(state, own), rate * load(state, own + 1)
        for pair in range(0, pairs, 2):
            sign = load(state, weights + pair + 1)
            change = growth * load(state, traces + pair + 1) - decline * load(state, traces + pair)
            size = minimum(maximum(load(state, weights + pair) * sign + change, 0.0), constants[HEAVIEST])
            store(state, weights + pair, size * sign)


@inline
def fires(state: Array, neuron: int, arriving: Floats, leaving: Floats) -> Mask:
    arriving += TINY
    slow = (load(state, neuron + SLOW) + arriving) * load(state, neuron + SLOW_DECAY)
    fast = (load(state, neuron + FAST) + arriving) * load(state, neuron + FAST_DECAY)
    slow -= leaving * load(state, neuron + SLOW_TAIL)
    fast -= leaving * load(state, neuron + FAST_TAIL)
    after, decay = load(state, neuron + AFTER), load(state, neuron + AFTER_DECAY)
    free = after < decay
    spike = free & (slow - fast - after >= load(state, neuron + THRESHOLD))
    store(state, neuron + SLOW, slow)
    store(state, neuron + FAST, fast)
    store(
        state,
        neuron + AFTER,
        where(spike, decay, where(after > load(state, neuron + AFTER_END), after * decay, 0.0)),
    )
    store(state, neuron + COUNT, load(state, neuron + COUNT) + where(spike, 1.0, 0.0))
    return spike


@inline
def earlier(slot: int, updates: int, window: int) -> int:
    return slot - updates if slot >= updates else slot - updates + window


@inline
def run_cycle(constants: Array, state: Array, words: int, planes: int, delays: int, learns: bool) -> None:
    receptors, updates, window = int(constants[INPUTS]) + 1, int(constants[UPDATES]), int(constants[WINDOW])
    first, stride, delay = int(constants[FIRST_NEURON]), int(constants[NEURON_ROWS]), int(constants[DELAY])
    neurons, raster, slot = int(constants[NEURONS]), CHANCES + receptors, int(state[RING_SLOT, 0])
    before, traces, weight_step = raster + (updates - 1) * words, first + neurons * stride, constants[WEIGHT_STEP]
    for update in range(updates):
        now = raster + update * words
        fire_receptors(state, receptors, words, before, now)
        for index in range(neurons):
            neuron = first + index * stride
            ring = neuron + SYNAPSES + (1 + planes) * words
            leaving = load(state, ring + slot)
            if learns:
                store(state, ring + slot, learnt_input(state, ring + window, traces, receptors + neurons))
            else:
                store(state, ring + slot, net_input(state, neuron, words, planes, before) * weight_step)
            arriving = load(state, ring + earlier(slot, delay, window))
            for longer in range(delay + 1, delay + delays):
                own = load(state, neuron + OWN_DELAY) == longer
                arriving = where(own, load(state, ring + earlier(slot, longer, window)), arriving)
            spike = fires(state, neuron, arriving, leaving)
            row, bit = now + ((receptors + index) >> 5), bits(1 << ((receptors + index) & 31))
            store(state, row, where(spike, load_bits(state, row) | bit, load_bits(state, row)))
        if learns:
            learn(constants, state, now, traces, receptors)
        before, slot = now, slot + 1 if slot + 1 < window else 0
    store(state, RING_SLOT, floats(slot))


@kernel(STEP)
def step(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
    first, stride = int(constants[FIRST_NEURON]), int(constants[NEURON_ROWS])
    set_chances(state, inputs, int(constants[INPUTS]), constants[LAPLACE] > 0)
    for index in range(int(constants[NEURONS])):
        store(state, first + index * stride + COUNT, floats(0.0))
    words, planes, delays = int(constants[WORDS]), int(constants[PLANES]), int(constants[DELAYS])
    if words * planes * delays == 1 and not constants[LEARNS]:
        run_cycle(constants, state, 1, 1, 1, False)  # the paper's network, compiled apart so that the loops vanish
    else:
        run_cycle(constants, state, words, planes, delays, constants[LEARNS] > 0)
    for wheel in range(2):
        forward = first + 2 * wheel * stride + COUNT
        store(wheels, wheel, (load(state, forward) - load(state, forward + stride)) * constants[MM_S_PER_SPIKE])

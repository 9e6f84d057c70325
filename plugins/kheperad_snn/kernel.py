"""The neuron equation, for 16 networks at a time.

A postsynaptic potential is the difference of two decaying exponentials. So instead of summing over
past spikes, each neuron keeps two running sums, adds the spikes that have just come through the delay,
and takes out those that have just left the window. One update's spikes are bits in words, and a
neuron counts its inputs with one popcount per word.
"""

from kheperad.batch import STEP, Array, inline, kernel, random_bits
from kheperad.lanes import (
    Floats,
    Mask,
    bits,
    floats,
    load,
    load_bits,
    popcount,
    store,
    to_bits,
    to_floats,
    where,
)

# constants
INPUTS, NEURONS, UPDATES, WINDOW, WORDS, DELAY, LAPLACE, MM_S_PER_SPIKE, FIRST_NEURON, NEURON_ROWS = range(10)
# rows of the state: these, then each receptor's chance, each update's spike words, and the neurons
RANDOM, RING_SLOT, CHANCES = range(3)
# rows of a neuron: these, then a pair (connected, inhibitory) per word, and a ring of its recent input
SLOW, FAST, AFTER, COUNT, THRESHOLD, INHIBITORS = range(6)
SLOW_DECAY, FAST_DECAY, SLOW_TAIL, FAST_TAIL, AFTER_DECAY, AFTER_END, SYNAPSES = range(6, 13)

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
def net_input(state: Array, neuron: int, words: int, spikes: int) -> Floats:
    """Excitatory less inhibitory spikes. Flipping the inhibitory bits lets one popcount find both."""
    count = bits(0)
    for word in range(words):
        row = neuron + SYNAPSES + 2 * word
        count += popcount((load_bits(state, spikes + word) ^ load_bits(state, row + 1)) & load_bits(state, row))
    return to_floats(count) - load(state, neuron + INHIBITORS)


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
def run_cycle(constants: Array, state: Array, words: int) -> None:
    receptors, updates, window = int(constants[INPUTS]) + 1, int(constants[UPDATES]), int(constants[WINDOW])
    first, stride, delay = int(constants[FIRST_NEURON]), int(constants[NEURON_ROWS]), int(constants[DELAY])
    raster, slot = CHANCES + receptors, int(state[RING_SLOT, 0])
    before = raster + (updates - 1) * words
    for update in range(updates):
        now = raster + update * words
        fire_receptors(state, receptors, words, before, now)
        delayed = slot - delay if slot >= delay else slot - delay + window
        for index in range(int(constants[NEURONS])):
            neuron = first + index * stride
            ring = neuron + SYNAPSES + 2 * words
            leaving = load(state, ring + slot)
            store(state, ring + slot, net_input(state, neuron, words, before))
            spike = fires(state, neuron, load(state, ring + delayed), leaving)
            row, bit = now + ((receptors + index) >> 5), bits(1 << ((receptors + index) & 31))
            store(state, row, where(spike, load_bits(state, row) | bit, load_bits(state, row)))
        before, slot = now, slot + 1 if slot + 1 < window else 0
    store(state, RING_SLOT, floats(slot))


@kernel(STEP)
def step(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
    first, stride = int(constants[FIRST_NEURON]), int(constants[NEURON_ROWS])
    set_chances(state, inputs, int(constants[INPUTS]), constants[LAPLACE] > 0)
    for index in range(int(constants[NEURONS])):
        store(state, first + index * stride + COUNT, floats(0.0))
    if constants[WORDS] == 1:
        run_cycle(constants, state, 1)  # the usual case, compiled apart so that its loops over words vanish
    else:
        run_cycle(constants, state, int(constants[WORDS]))
    for wheel in range(2):
        forward = first + 2 * wheel * stride + COUNT
        store(wheels, wheel, (load(state, forward) - load(state, forward + stride)) * constants[MM_S_PER_SPIKE])

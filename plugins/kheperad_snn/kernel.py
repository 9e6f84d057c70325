"""The neuron equation, for 16 networks at a time.

A postsynaptic potential is the difference of two decaying exponentials. So instead of summing over
past spikes, each neuron keeps two running sums, adds the spikes that have just come through the delay,
and takes out those that have just left the window. One update's spikes are bits in words, and a
neuron counts its inputs with one popcount per word and bit of weight. Weights that learn are floats instead.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kheperad.batch import STEP, Array, inline, kernel, random_bits
from kheperad.lanes import (
    Bits,
    Floats,
    Mask,
    bits,
    exceeds,
    floats,
    load,
    load_bits,
    maximum,
    minimum,
    store,
    tally,
    to_bits,
    to_floats,
    total,
    where,
)

# constants
INPUTS, NEURONS, UPDATES, WINDOW, WORDS, PLANES, DELAY, DELAYS, FILTERED, FIRST_NEURON, NEURON_ROWS = range(11)
MM_S_PER_SPIKE, WEIGHT_STEP, LEARNS, TRACE_DECAY, HEAVIEST, ALIKE, RASTER, GAINS = range(11, 19)
# rows of the state: these, then each receptor's chance (filled up to a multiple of 8, and one for the bias), each
# update's spike words, and the neurons. If it learns, a pair (spiked, trace) for each source follows.
RANDOM, RING_SLOT, CHANCES = range(3)
# rows of a neuron: these, then for each word its inhibitory synapses and each bit of their weights, and a ring
# of its recent input. If it learns, a pair (weight, sign) for each source follows.
SLOW, FAST, AFTER, THRESHOLD, INHIBITORS, OWN_DELAY, RATE = range(7)
SLOW_DECAY, FAST_DECAY, SLOW_TAIL, FAST_TAIL, AFTER_DECAY, AFTER_END, SYNAPSES = range(7, 14)

POWERS = np.array([pow(0x93D765DD, k + 1, 2**32) for k in range(32)], np.uint32)
BIT = np.array([1 << k for k in range(32)], np.uint32)
SIGN = 1 << 31
"""With this bit flipped, signed numbers are in the order of unsigned ones. An odd factor keeps the flip."""
TINY = 1e-20
"""Keeps silent neurons' sums from decaying into denormal numbers, which some CPUs are very slow with."""


class Layout(NamedTuple):
    """How large things are, and where they are in the state."""

    receptors: int
    neurons: int
    words: int
    planes: int
    first: int
    stride: int
    """From one neuron to the next."""
    parameter_stride: int
    """0 if all have the first one's parameters, which spares the cache."""
    ring: int
    """Within a neuron."""
    window: int
    traces: int


@inline
def set_chances(constants: Array, state: Array, inputs: Array) -> None:
    """Each as the highest of 2^32 random numbers that makes its receptor spike. The last `FILTERED` give contrast."""
    count = int(constants[INPUTS])
    first = count - int(constants[FILTERED])
    for k in range(count):
        value = load(inputs, k)
        if k >= first:
            value = abs(value - (load(inputs, max(k - 1, first)) + load(inputs, min(k + 1, count - 1))) * 0.5)
        value = maximum(value * constants[GAINS + k], 0.0)
        store(state, CHANCES + k, where(value < 1.0, to_bits(value * 2.0**24) << 8, bits(2**32 - 1)) ^ SIGN)
    for k in range(count, (count + 7) & ~7):
        store(state, CHANCES + k, bits(SIGN))


@inline
def fire_receptors(state: Array, chances: int, inputs: int) -> Bits:
    """One word of them, with `inputs` still to go. The bias receptor, after the others, always fires.

    One good random number starts a cheap sequence of odd ones.
    """
    random, spikes = (random_bits(state, RANDOM) | 1) ^ SIGN, bits(1 << inputs if inputs < 32 else 0)
    for first in range(0, min(inputs, 32), 8):
        for k in range(first, first + 8):  # a loop of a known length is unrolled, and a spare row's chance is 0
            spikes = where(exceeds(random * POWERS[k], load_bits(state, chances + k)), spikes, spikes | BIT[k])
    return spikes


@inline
def receptor_spikes(state: Array, net: Layout, word: int, before: int) -> Bits:
    """None spikes in two updates running."""
    if net.receptors <= 32 * word:
        return bits(0)
    return fire_receptors(state, CHANCES + 32 * word, net.receptors - 32 * word - 1) & ~load_bits(state, before + word)


@inline
def net_input(state: Array, net: Layout, neuron: int, spikes: int) -> Floats:
    """Excitation less inhibition, in steps of weight. Flipping the inhibitory bits lets one popcount find both."""
    count = bits(0)
    for plane in range(net.planes, 0, -1):
        ones = bits(0)
        for word in range(net.words):
            row = neuron + SYNAPSES + (1 + net.planes) * word
            ones += tally((load_bits(state, spikes + word) ^ load_bits(state, row)) & load_bits(state, row + plane))
        count += count + total(ones)
    return to_floats(count) - load(state, neuron + INHIBITORS)


@inline
def learnt_input(state: Array, net: Layout, neuron: int) -> Floats:
    summed = floats(0.0)
    for pair in range(0, 2 * (net.receptors + net.neurons), 2):
        summed += load(state, neuron + net.ring + net.window + pair) * load(state, net.traces + pair)
    return summed


@inline
def spiked(state: Array, spikes: int, source: int) -> Bits:
    return (load_bits(state, spikes + (source >> 5)) >> (source & 31)) & 1


@inline
def learn(constants: Array, state: Array, net: Layout, spikes: int) -> None:
    """A synapse grows when its target spikes after its source, and shrinks when it spikes before."""
    traces, pairs = net.traces, 2 * (net.receptors + net.neurons)
    for pair in range(0, pairs, 2):
        trace = maximum(load(state, traces + pair), load(state, traces + pair + 1))
        store(state, traces + pair + 1, where(trace > 1e-6, trace * constants[TRACE_DECAY], 0.0))
        store(state, traces + pair, to_floats(spiked(state, spikes, pair >> 1)))
    for index in range(net.neurons):
        neuron, own = net.first + index * net.stride, traces + 2 * (net.receptors + index)
        rate, weights = load(state, neuron + RATE), neuron + net.ring + net.window
        growth, decline = rate * load(state, own), rate * load(state, own + 1)
        for pair in range(0, pairs, 2):
            sign = load(state, weights + pair + 1)
            change = growth * load(state, traces + pair + 1) - decline * load(state, traces + pair)
            size = minimum(maximum(load(state, weights + pair) * sign + change, 0.0), constants[HEAVIEST])
            store(state, weights + pair, size * sign)


@inline
def fires(state: Array, neuron: int, parameters: int, arriving: Floats, leaving: Floats) -> Mask:
    arriving += TINY
    slow = (load(state, neuron + SLOW) + arriving) * load(state, parameters + SLOW_DECAY)
    fast = (load(state, neuron + FAST) + arriving) * load(state, parameters + FAST_DECAY)
    slow -= leaving * load(state, parameters + SLOW_TAIL)
    fast -= leaving * load(state, parameters + FAST_TAIL)
    after, decay = load(state, neuron + AFTER), load(state, parameters + AFTER_DECAY)
    spike = (after < decay) & (slow - fast - after >= load(state, parameters + THRESHOLD))
    after = where(after > load(state, parameters + AFTER_END), after * decay, 0.0)
    store(state, neuron + SLOW, slow)
    store(state, neuron + FAST, fast)
    store(state, neuron + AFTER, where(spike, decay, after))
    return spike


@inline
def earlier(slot: int, updates: int, window: int) -> int:
    return slot - updates if slot >= updates else slot - updates + window


@inline
def delayed(state: Array, net: Layout, neuron: int, slot: int, shortest: int, delays: int) -> Floats:
    """The input that has just come through the neuron's delay, which is one of so many from `shortest` on."""
    arriving = load(state, neuron + net.ring + earlier(slot, shortest, net.window))
    for longer in range(shortest + 1, shortest + delays):
        own = load(state, neuron + OWN_DELAY) == longer
        arriving = where(own, load(state, neuron + net.ring + earlier(slot, longer, net.window)), arriving)
    return arriving


@inline
def layout(constants: Array, words: int, planes: int) -> Layout:
    receptors, neurons, window = int(constants[INPUTS]) + 1, int(constants[NEURONS]), int(constants[WINDOW])
    first, stride = int(constants[FIRST_NEURON]), int(constants[NEURON_ROWS])
    parameter_stride, ring = 0 if constants[ALIKE] else stride, SYNAPSES + (1 + planes) * words
    traces = first + neurons * stride
    return Layout(receptors, neurons, words, planes, first, stride, parameter_stride, ring, window, traces)


@inline
def run_cycle(constants: Array, state: Array, words: int, planes: int, delays: int, learns: bool) -> None:
    net, delay, weight_step = layout(constants, words, planes), int(constants[DELAY]), constants[WEIGHT_STEP]
    raster, slot, updates = int(constants[RASTER]), int(state[RING_SLOT, 0]), int(constants[UPDATES])
    before = raster + (updates - 1) * words
    for update in range(updates):
        now, neuron, parameters = raster + update * words, net.first, net.first
        for word in range(words):
            spikes, receptors = receptor_spikes(state, net, word, before), max(net.receptors - 32 * word, 0)
            for bit in range(receptors, min(net.receptors + net.neurons - 32 * word, 32)):
                fresh = (
                    learnt_input(state, net, neuron) if learns else net_input(state, net, neuron, before) * weight_step
                )
                leaving = load(state, neuron + net.ring + slot)
                store(state, neuron + net.ring + slot, fresh)
                spike = fires(state, neuron, parameters, delayed(state, net, neuron, slot, delay, delays), leaving)
                spikes = where(spike, spikes | BIT[bit & 31], spikes)
                neuron, parameters = neuron + net.stride, parameters + net.parameter_stride
            store(state, now + word, spikes)
        if learns:
            learn(constants, state, net, now)
        before, slot = now, slot + 1 if slot + 1 < net.window else 0
    store(state, RING_SLOT, floats(slot))


@inline
def drive(constants: Array, state: Array, wheels: Array) -> None:
    """Each wheel has two neurons, forward and back, and its speed is the difference of their counts of spikes."""
    raster, words = int(constants[RASTER]), int(constants[WORDS])
    for wheel in range(2):
        forward, difference = int(constants[INPUTS]) + 1 + 2 * wheel, bits(0)
        for row in range(raster, raster + int(constants[UPDATES]) * words, words):
            difference += spiked(state, row, forward) - spiked(state, row, forward + 1)
        store(wheels, wheel, to_floats(difference) * constants[MM_S_PER_SPIKE])


@functools.cache
def compiled(words: int) -> Callable[[Array, Array, Array, Array], None]:
    """For plain networks of so many words, whose innermost loops then vanish. With 0 it is for any network."""

    def step(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
        set_chances(constants, state, inputs)
        if words:
            run_cycle(constants, state, words, 1, 1, False)
        else:
            sizes = int(constants[WORDS]), int(constants[PLANES]), int(constants[DELAYS])
            run_cycle(constants, state, sizes[0], sizes[1], sizes[2], constants[LEARNS] > 0)
        drive(constants, state, wheels)

    return kernel(STEP)(step)

"""A network compiled for the simulator. It takes the sums of `controller.py` in the same order and precision."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kheperad.batch import LANES, STEP, Array, Batch, aligned, inline, kernel
from kheperad_kv.net import FULL_SPEED, UNIT_MM_S
from kheperad_kv.words import LARGEST_NUMBER

Doubles = NDArray[np.float64]

NODES, LEFT, RIGHT, HEADER = range(4)
"""A program begins with the number of nodes, and those that drive the wheels or -1. Nodes and links follow."""
FIRST_INPUT, INPUTS, COUNTS, RAW_ZERO, ROUNDS, PER, INNER, DIVISOR, ZERO = range(9)
RULE, LOW, HIGH, CLAMP, LINKS, NODE_COLUMNS = range(9, 15)
"""Of a node: the inputs that it sums as raw numbers, its scale, its rule, its clamp or NaN, and how many links."""
LINEAR, MOTOR, SIGMOID, WITHIN, OUTSIDE = range(5)
SOURCE, INHIBITS, WEIGHT, LINK_COLUMNS = range(4)
STARTED, SUM, BLOCKED, CARRIED = range(4)
"""Rows of the state, as float64. From `CARRIED` on are the outputs, and then what delayed links carry."""


@inline
def _sense(node: Doubles, inputs: Array, lane: int) -> float:
    raw = 0.0
    for k in range(int(node[FIRST_INPUT]), int(node[FIRST_INPUT] + node[INPUTS])):
        value = inputs[k, lane] * node[COUNTS] + node[RAW_ZERO]
        raw += np.rint(value) if node[ROUNDS] else value
    return float(raw / node[PER])


@inline
def _output(node: Doubles, x: float) -> float:
    if node[RULE] == SIGMOID:
        return math.tanh(x * 0.5)
    if node[RULE] == WITHIN:
        return 1.0 if node[LOW] < x < node[HIGH] else 0.0
    if node[RULE] == OUTSIDE:
        return 1.0 if x > node[LOW] or x < node[HIGH] else 0.0
    return float(max(min(node[ZERO] + x / node[DIVISOR], LARGEST_NUMBER), -LARGEST_NUMBER))


@kernel(STEP)
def step(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
    program, rows = constants.view(np.float64), state.view(np.float64).reshape(len(state) // 2, LANES)
    count = int(program[NODES])
    link = HEADER + count * NODE_COLUMNS
    for at in range(count):
        is_motor = program[HEADER + at * NODE_COLUMNS + RULE] == MOTOR
        for lane in range(LANES):
            last = rows[CARRIED + at, lane]
            rows[CARRIED + count + at, lane] = min(max(last / FULL_SPEED, -1.0), 1.0) if is_motor else last
    for at in range(count):
        node = program[HEADER + at * NODE_COLUMNS :]
        for lane in range(LANES):
            rows[SUM, lane] = rows[BLOCKED, lane] = 0.0
        for _ in range(int(node[LINKS])):
            source, weight = CARRIED + int(program[link + SOURCE]), program[link + WEIGHT]
            if program[link + INHIBITS]:
                for lane in range(LANES):
                    rows[BLOCKED, lane] += rows[source, lane] > 0
            else:
                for lane in range(LANES):
                    rows[SUM, lane] += rows[source, lane] * weight
            link += LINK_COLUMNS
        if rows[STARTED, 0] or math.isnan(node[CLAMP]):
            for lane in range(LANES):
                x = _sense(node, inputs, lane) + node[INNER] + rows[SUM, lane]
                rows[CARRIED + at, lane] = 0.0 if rows[BLOCKED, lane] else _output(node, x)
    rows[STARTED, 0] = 1.0
    for wheel in range(2):
        motor = int(program[LEFT + wheel])
        for lane in range(LANES):
            wheels[wheel, lane] = min(max(rows[CARRIED + motor, lane] * UNIT_MM_S, -1e6), 1e6) if motor >= 0 else 0.0


def batch_of(nodes: Doubles, links: Doubles, motors: Sequence[int], robots: int) -> Batch:
    """`nodes` and `links` have the columns named here. The links are sorted by target."""
    program = np.concatenate([[len(nodes), *motors], nodes.ravel(), links.ravel()])
    state = aligned(-(-robots // LANES), 2 * (CARRIED + 2 * len(nodes)))
    rows = state.view(np.float64).reshape(len(state), -1, LANES)
    rows[:, CARRIED : CARRIED + len(nodes)] = np.nan_to_num(nodes[:, CLAMP, None])
    return Batch(step, program.view(np.float32), state)

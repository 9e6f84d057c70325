"""The compiled loop of the simulator: a reset, then cycles of think, move, sense and score.

A block of robots has the rows of a body, then these, then its sensors' readings. Sensors, controllers and the
fitness of a cycle are called by address.
"""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from kheperad.api.blocks import Array
from kheperad.lanes import (
    LANES,
    Floats,
    any_lane,
    floats,
    inline,
    load,
    load_bits,
    maximum,
    minimum,
    scratch,
    store,
    where,
)
from kheperad.sensors import world
from kheperad.sim import body, nearby
from kheperad.sim.kernels.calls import caller
from kheperad.sim.kernels.compiling import STEP, kernel
from kheperad.sim.kernels.vectors import BLOCK
from kheperad.sim.nearby import NEAR_ROWS
from kheperad.tasks.episode import reset_is_done

Table = NDArray[Any]
SCORE = types.float64(types.float64, types.float64, types.float64)
SENSE = types.none(BLOCK, types.float32[::1], BLOCK, BLOCK, BLOCK)
_step, _score, _sense, _gather = map(caller, (STEP, SCORE, SENSE, nearby.GATHER))

WHEELS = world.BODY_ROWS
NEAREST, TOUCHING, COLLISIONS, STUCK, RESET_CYCLES, NOT_FINITE, ZERO, ASIDE = range(WHEELS + 2, WHEELS + 10)
READINGS = ASIDE + world.BODY_ROWS
"""From `ASIDE` on there is room for a body whose reset is done."""

ADDRESS, FIRST_CONSTANT, END_CONSTANT, FIRST_ROW, END_ROW, EVERY, LATE, APART, SALT, NEAR, SENSE_COLUMNS = range(11)
"""A table of sensors has these columns."""


@inline
def highest(robots: Array, first: int, end: int) -> Floats:
    value = floats(0.0)
    for row in range(first, end):
        value = maximum(value, load(robots, row))
    return value


@inline
def read(senses: Table, paint: Array, scene: Array, near: Array, robots: Array, cycle: int, late: int) -> None:
    """`near` is the scene, or as much of it as short-range sensors need."""
    constants = scene[int(scene[world.PARTS, 3]) :]
    for k in range(len(senses)):
        if senses[k, LATE] != late or (senses[k, EVERY] > 1 and cycle % senses[k, EVERY]):
            continue
        chance = load_bits(robots, world.RANDOM)
        if senses[k, APART]:
            store(robots, world.RANDOM, chance * 0x2C9277B5 + senses[k, SALT])
        own = constants[senses[k, FIRST_CONSTANT] : senses[k, END_CONSTANT]]
        out = robots[senses[k, FIRST_ROW] : senses[k, END_ROW]]
        _sense(senses[k, ADDRESS], (own, paint, near if senses[k, NEAR] else scene, robots, out))
        if senses[k, APART]:
            store(robots, world.RANDOM, chance)


@inline
def act(scene: Array, robots: Array, stretch: int, gather: int, spare: Array) -> bool:
    """In a crowded scene, `gather` is the address of `nearby.gather`. Returns whether `spare` has the walls near by."""
    # Zero times a speed is zero, unless that is NaN or infinite. Then the row stays NaN.
    store(robots, NOT_FINITE, load(robots, NOT_FINITE) + load(robots, WHEELS) * 0.0 + load(robots, WHEELS + 1) * 0.0)
    body.draw_slip(scene, robots)
    body.command(scene, robots, robots[WHEELS:])
    gathered = gather != 0 and _gather(gather, (scene, robots, spare))
    body.advance(spare if gathered else scene, robots, stretch)
    return gathered


@inline
def sense(senses: Table, paint: Array, scene: Array, near: Array, robots: Array, cycle: int) -> None:
    """The robot drives on under its old command while the readings cross the wire."""
    read(senses, paint, scene, near, robots, cycle, 0)
    body.advance(near, robots, body.SENSING)
    body.measure(scene, robots)
    read(senses, paint, scene, near, robots, cycle, 1)


@inline
def count_contacts(robots: Array) -> None:
    touched = load(robots, world.TOUCHED)
    commanded = abs(load(robots, world.TARGET)) + abs(load(robots, world.TARGET + 1)) > 0.0
    store(robots, COLLISIONS, load(robots, COLLISIONS) + touched * (1.0 - load(robots, TOUCHING)))
    store(robots, STUCK, load(robots, STUCK) + where(commanded, load(robots, world.BLOCKED), 0.0))
    store(robots, TOUCHING, touched)


@inline
def add_fitness(score: int, top_speed_mm_s: float, robots: Array, sums: NDArray[np.float64]) -> None:
    for wheel in range(2):  # the command has been used, so its rows are free
        speed = load(robots, world.MEASURED + wheel) / top_speed_mm_s
        store(robots, WHEELS + wheel, minimum(maximum(speed, -1.0), 1.0))
    for lane in range(LANES):
        sums[lane] += _score(score, (robots[WHEELS, lane], robots[WHEELS + 1, lane], robots[NEAREST, lane]))


@kernel()
def place(scenes: Array, which: Table, blocks: Array) -> bool:
    """False if there is no room."""
    placed = True
    for block in range(len(blocks)):
        placed = placed and body.place(scenes[which[block]], blocks[block])
    return placed


@kernel()
def reset(
    ring: Table,
    paint: Array,
    scenes: Array,
    which: Table,
    blocks: Array,
    gather: int,
    step: int,
    constants: Array,
    states: Array,
    shortest: int,
    longest: int,
) -> None:
    """A robot that is done is set aside as it stands, so that it does not depend on its neighbours."""
    first, end, spare = ring[0, FIRST_ROW], ring[0, END_ROW], scratch(NEAR_ROWS)
    for block in range(len(blocks)):
        scene, robots = scenes[which[block]], blocks[block]
        near, spare[world.PARTS, nearby.READY] = scene, 0
        for cycle in range(1, longest + 1):
            read(ring, paint, scene, near, robots, 0, 0)
            _step(step, (constants, states[block], robots[first:end], robots[WHEELS : WHEELS + 2]))
            near = spare if act(scene, robots, body.WHOLE_CYCLE, gather, spare) else scene
            waiting = load(robots, RESET_CYCLES) == 0.0
            done = waiting & _reset_is_done(floats(cycle), highest(robots, first, end), shortest, longest)
            if any_lane(done):
                store(robots, RESET_CYCLES, where(done, cycle, load(robots, RESET_CYCLES)))
                for row in range(world.BODY_ROWS):
                    store(robots, ASIDE + row, where(done, load(robots, row), load(robots, ASIDE + row)))
            if not any_lane(waiting & ~done):
                break
        for row in range(world.BODY_ROWS):
            store(robots, row, load(robots, ASIDE + row))
        store(robots, TOUCHING, where(load(robots, world.GAP) < body.TOUCH_MM, 1.0, 0.0))


_reset_is_done = inline(reset_is_done)


@kernel()
def read_all(senses: Table, paint: Array, scenes: Array, which: Table, blocks: Array) -> None:
    """With no time passing."""
    for block in range(len(blocks)):
        for late in range(2):
            read(senses, paint, scenes[which[block]], scenes[which[block]], blocks[block], 0, late)


@kernel()
def run(
    senses: Table,
    paint: Array,
    scenes: Array,
    which: Table,
    blocks: Array,
    gather: int,
    feed: Table,
    all_inputs: Array,
    step: int,
    constants: Array,
    states: Array,
    drives: bool,
    score: int,
    ring: tuple[int, int],
    top_speed_mm_s: float,
    sums: NDArray[np.float64],
    recorded: Table,
    seen: int,
    record: Array,
    first: int,
    end: int,
) -> None:
    """The cycles from `first` to `end`. Cycle -1 only takes the first reading.

    A block does all its cycles before the next begins, so that its state stays in the nearest cache. Of the rows
    that are `recorded`, the first `seen` are as the controller saw them, and the rest as the cycle left them.
    """
    spare = scratch(NEAR_ROWS)
    for block in range(len(blocks)):
        scene, robots, inputs = scenes[which[block]], blocks[block], all_inputs[block]
        near, spare[world.PARTS, nearby.READY] = scene, 0
        for cycle in range(first, end):
            if cycle >= 0:
                for k in range(len(feed)):
                    store(inputs, k, load(robots, feed[k]))
                for k in range(seen):
                    store(record[block, cycle], k, load(robots, recorded[k]))
                store(robots, NEAREST, highest(robots, ring[0], ring[1]))
                _step(step, (constants, states[block], inputs, robots[WHEELS : WHEELS + 2]))
                for row in range(WHEELS, WHEELS + 2 * (not drives)):
                    store(robots, row, floats(0.0))
                store(robots, world.TOUCHED, floats(0.0))
                store(robots, world.BLOCKED, floats(0.0))
                near = spare if act(scene, robots, body.ACTING, gather, spare) else scene
            sense(senses, paint, scene, near, robots, cycle + 1)
            if cycle >= 0:
                count_contacts(robots)
                if score:
                    add_fitness(score, top_speed_mm_s, robots, sums[block])
                for k in range(seen, len(recorded)):
                    store(record[block, cycle], k, load(robots, recorded[k]))


@kernel(STEP)
def follow(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
    """The controller for robots that are steered from Python, which puts the speeds in its state."""
    for wheel in range(2):
        store(wheels, wheel, load(state, wheel))

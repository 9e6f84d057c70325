"""The compiled loop of the batch simulator: a reset, then cycles of sense, think, move and score."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from kheperad.batch import STEP, Array, inline, kernel
from kheperad.lanes import LANES, Floats, any_lane, floats, load, maximum, minimum, store, where
from kheperad.sim import body, camera, sensors
from kheperad.sim.world import World
from kheperad.tasks.episode import SATURATED, Fitness

Step = Callable[[Array, Array, Array, Array], None]
SCORE = types.float64(types.float64, types.float64, types.float64)

WHEELS, SPEEDS, NEAREST, TOUCHING, COLLISIONS, STUCK, RESET_CYCLES, NOT_FINITE, KEPT = 0, 2, 4, 5, 6, 7, 8, 9, 10
"""Rows of a block's ledger. The first two are pairs, and from KEPT on there is room for a body."""
LEDGER_ROWS = KEPT + body.ROWS
PATH_ROWS = body.GAP + 1
"""A path holds these first rows of the body for every cycle."""


class Schedule(NamedTuple):
    period_s: float
    delay_s: float
    top_speed_mm_s: float
    shortest_reset: int
    longest_reset: int
    senses_proximity: bool
    first_input: int
    """Inputs are proximity rows, then pixel rows. The controller gets them from this row on."""


@inline
def highest(inputs: Array, rows: int) -> Floats:
    value = floats(0.0)
    for row in range(rows):
        value = maximum(value, load(inputs, row))
    return value


@inline
def act(world: World, robots: Array, ledger: Array, dt_s: float) -> None:
    # Zero times a speed is zero, unless that is NaN or infinite. Then the row stays NaN.
    store(ledger, NOT_FINITE, load(ledger, NOT_FINITE) + load(ledger, WHEELS) * 0.0 + load(ledger, WHEELS + 1) * 0.0)
    body.draw_slip(world, robots)
    body.command(world, robots, ledger)
    body.advance(world, robots, dt_s)


@inline
def reset(
    world: World,
    when: Schedule,
    robots: Array,
    inputs: Array,
    ledger: Array,
    step: Step,
    constants: Array,
    state: Array,
) -> None:
    """A robot that is done is set aside as it stands, so that it does not depend on its neighbours."""
    for cycle in range(1, when.longest_reset + 1):
        sensors.proximity(world, robots, inputs)
        step(constants, state, inputs, ledger[WHEELS : WHEELS + 2])
        act(world, robots, ledger, when.period_s)
        if cycle < when.shortest_reset:
            continue
        waiting = load(ledger, RESET_CYCLES) == 0.0
        done = waiting & (highest(inputs, len(world.sensors)) < (SATURATED if cycle < when.longest_reset else 2.0))
        store(ledger, RESET_CYCLES, where(done, cycle, load(ledger, RESET_CYCLES)))
        for row in range(body.ROWS):
            store(ledger, KEPT + row, where(done, load(robots, row), load(ledger, KEPT + row)))
        if not any_lane(waiting & ~done):
            break
    for row in range(body.ROWS):
        store(robots, row, load(ledger, KEPT + row))
    store(ledger, TOUCHING, where(load(robots, body.GAP) < body.TOUCH_MM, 1.0, 0.0))


@inline
def sense(world: World, when: Schedule, robots: Array, inputs: Array, ledger: Array) -> None:
    """The robot drives on under its old command while the readings cross the wire."""
    if when.senses_proximity:
        sensors.proximity(world, robots, inputs)
    camera.pixels(world, robots, inputs[len(world.sensors) :])
    body.advance(world, robots, when.delay_s)
    for wheel in range(2):
        store(ledger, SPEEDS + wheel, body.measured(world, robots, wheel))


@inline
def account(when: Schedule, robots: Array, ledger: Array, score: Fitness, sums: NDArray[np.float64]) -> None:
    touched = load(robots, body.TOUCHED)
    commanded = abs(load(robots, body.TARGET)) + abs(load(robots, body.TARGET + 1)) > 0.0
    store(ledger, COLLISIONS, load(ledger, COLLISIONS) + touched * (1.0 - load(ledger, TOUCHING)))
    store(ledger, STUCK, load(ledger, STUCK) + where(commanded, load(robots, body.BLOCKED), 0.0))
    store(ledger, TOUCHING, touched)
    for wheel in range(2):  # the command has been used, so its rows are free
        store(ledger, WHEELS + wheel, minimum(maximum(load(ledger, SPEEDS + wheel) / when.top_speed_mm_s, -1.0), 1.0))
    for lane in range(LANES):
        sums[lane] += score(ledger[WHEELS, lane], ledger[WHEELS + 1, lane], ledger[NEAREST, lane])


_BLOCKS, _FUNCTION = types.float32[:, :, ::1], types.FunctionType
_CONTROLLER = (_FUNCTION(STEP), types.float32[::1], _BLOCKS)
_TABLE = np.zeros((1, 1), np.float32)
_WORLD = numba.typeof(World(_TABLE, _TABLE, _TABLE, _TABLE[0], *[0.0] * (len(World._fields) - 4)))
_SCHEDULE = numba.typeof(Schedule(0.0, 0.0, 0.0, 0, 0, True, 0))


@kernel(types.boolean(_WORLD, _WORLD, _SCHEDULE, _BLOCKS, _BLOCKS, _BLOCKS, *_CONTROLLER))
def begin(
    reset_world: World,
    world: World,
    when: Schedule,
    robots: Array,
    inputs: Array,
    ledgers: Array,
    step: Step,
    constants: Array,
    states: Array,
) -> bool:
    """Place the robots, run the reset controller, and take the first reading. False if there is no room."""
    for block in range(len(robots)):
        if not body.place(world, robots[block]):
            return False
        reset(reset_world, when, robots[block], inputs[block], ledgers[block], step, constants, states[block])
        sense(world, when, robots[block], inputs[block], ledgers[block])
    return True


@kernel(
    types.none(
        *(_WORLD, _SCHEDULE, _BLOCKS, _BLOCKS, _BLOCKS, *_CONTROLLER),
        *(_FUNCTION(SCORE), types.float64[:, ::1], types.int64, types.float32[:, :, :, ::1]),
    )
)
def run(
    world: World,
    when: Schedule,
    all_robots: Array,
    all_inputs: Array,
    ledgers: Array,
    step: Step,
    constants: Array,
    states: Array,
    score: Fitness,
    sums: NDArray[np.float64],
    cycles: int,
    paths: Array,
) -> None:
    """A block does all its cycles before the next begins, so that its state stays in the nearest cache."""
    for block in range(len(all_robots)):
        robots, inputs, ledger, state = all_robots[block], all_inputs[block], ledgers[block], states[block]
        given, wheels = inputs[when.first_input :], ledger[WHEELS : WHEELS + 2]
        for cycle in range(cycles):
            if when.senses_proximity:
                store(ledger, NEAREST, highest(inputs, len(world.sensors)))
            step(constants, state, given, wheels)
            store(robots, body.TOUCHED, floats(0.0))
            store(robots, body.BLOCKED, floats(0.0))
            act(world, robots, ledger, when.period_s - when.delay_s)
            sense(world, when, robots, inputs, ledger)
            account(when, robots, ledger, score, sums[block])
            if paths.shape[1]:
                for row in range(PATH_ROWS):
                    store(paths[block, cycle], row, load(robots, row))


@kernel(STEP)
def follow(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
    """The controller for robots that are steered from Python, which puts the speeds in its state."""
    for wheel in range(2):
        store(wheels, wheel, load(state, wheel))

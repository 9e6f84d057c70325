"""The nearer an obstacle, the more the wheel on the far side slows, and then reverses."""

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Needs, Robot
from kheperad.batch import STEP, Array, Batch, BatchController, blocks, kernel
from kheperad.lanes import floats, load, maximum, minimum, store, where

CLEAR, BLOCKED = 0.2, 0.8
"""Readings at which it begins to turn, and turns on the spot. Some robots read 0.15 in open space."""
WIDEST_DEG = 100


@kernel(STEP)
def step(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
    """`constants` holds the speed, then each sensor's side: 1 left, -1 right, 0 behind."""
    nearest, balance = floats(0.0), floats(0.0)
    for sensor in range(len(constants) - 1):
        if constants[1 + sensor] != 0:
            nearest = maximum(nearest, load(inputs, sensor))
            balance += constants[1 + sensor] * load(inputs, sensor)
    urge = minimum(maximum((nearest - CLEAR) / (BLOCKED - CLEAR), 0.0), 1.0)
    # It keeps to the side it first chose until the way is clear, or it would dither in a corner.
    side = where(load(state, 0) == 0.0, where(balance >= 0.0, 1.0, -1.0), load(state, 0))
    store(state, 0, where(urge > 0.0, side, 0.0))
    store(wheels, 0, constants[0] * (1.0 - urge + side * urge))
    store(wheels, 1, constants[0] * (1.0 - urge - side * urge))


class Vehicle(BatchController):
    def __init__(self, robot: Robot, speed_mm_s: float, seed: int) -> None:
        sides = [0 if abs(bearing) > WIDEST_DEG else 1 if bearing >= 0 else -1 for bearing in robot.bearings_deg]
        self._constants = np.array([speed_mm_s, *sides], np.float32)
        super().__init__(Needs(("proximity",)), seed)

    def batch(self, seeds: NDArray[np.uint32]) -> Batch:
        return Batch(step, self._constants, blocks(np.zeros((1, len(seeds)))))

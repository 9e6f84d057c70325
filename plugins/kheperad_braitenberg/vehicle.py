"""The nearer an obstacle, the more the wheel on the far side slows, and then reverses."""

from typing import Any

import numpy as np

from kheperad.api import Encoding, Robot, Wheels

CLEAR, BLOCKED = 0.2, 0.8
"""Shares of the reading on contact at which it begins to turn, and turns on the spot. Open space may read 0.15."""
WIDEST_DEG = 100


class Vehicle(Encoding):
    """It has no genes. As a `step` it is compiled in the simulator, and plain Python on a robot."""

    state_size = 1

    def __init__(self, robot: Robot, speed_mm_s: float) -> None:
        sides = [0 if abs(bearing) > WIDEST_DEG else 1 if bearing >= 0 else -1 for bearing in robot.bearings_deg]
        self.constants = [speed_mm_s, 1 / robot.proximity_rise(0), *sides]

    @staticmethod
    def step(genome: Any, state: Any, inputs: Any, constants: Any) -> Wheels:
        """`constants` holds the speed, the readings' scale, then each sensor's side: 1 left, -1 right, 0 behind."""
        nearest = balance = 0.0 * inputs[0]  # of the inputs' type from the start, which compiles sooner
        for sensor in range(len(inputs)):
            if constants[2 + sensor] != 0:
                nearest = max(nearest, inputs[sensor])
                balance += constants[2 + sensor] * inputs[sensor]
        urge = min(max((nearest * constants[1] - CLEAR) / (BLOCKED - CLEAR), 0.0), 1.0)
        # It keeps to the side it first chose until the way is clear, or it would dither in a corner.
        state[0] = np.where(state[0] == 0.0, np.where(balance >= 0.0, 1.0, -1.0), state[0])
        turn = state[0] * urge
        state[0] = np.where(urge > 0.0, state[0], 0.0)
        return constants[0] * (1.0 - urge + turn), constants[0] * (1.0 - urge - turn)

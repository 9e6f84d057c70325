"""Tells from infrared readings when a robot that cannot feel its wheels is pushing a wall."""

import cmath
import math
from collections.abc import Sequence

from kheperad.api import Robot, Wheels

NEAR = 0.6
"""Of full scale. A wall that reads this much is at most `NEAR_REACH` of the sensors' reach away."""
NEAR_REACH = 0.5
DOUBT = 0.3
"""The wall's bearing is known only roughly, so driving along it counts as this much of driving into it."""


class Contact:
    """A robot that has been told to drive further toward a wall than the wall can be away must be blocked."""

    def __init__(self, robot: Robot) -> None:
        self._directions = [cmath.rect(1, math.radians(bearing)) for bearing in robot.bearings_deg]
        self._room_mm, self._period_s = NEAR_REACH * robot.proximity_reach_mm, robot.period_s
        self._closed_in_mm = 0.0

    def speeds(self, set_points: Wheels, proximity: Sequence[float]) -> Wheels:
        if max(proximity) < NEAR:
            self._closed_in_mm = 0.0
            return set_points
        forward_mm = sum(set_points) / 2 * self._period_s
        # Between two walls their bearings would cancel out, so only the half that it drives toward is heeded.
        ahead = [
            value * way for value, way in zip(proximity, self._directions, strict=True) if way.real * forward_mm > -1e-6
        ]
        toward_mm = -abs(forward_mm)
        if max(map(abs, ahead), default=0) >= NEAR:
            toward_mm = abs(forward_mm) * min(1.0, abs(math.cos(cmath.phase(sum(ahead)))) + DOUBT)
        self._closed_in_mm = max(0.0, min(self._room_mm, self._closed_in_mm + toward_mm))
        return (0.0, 0.0) if toward_mm > 0 and self._closed_in_mm == self._room_mm else set_points

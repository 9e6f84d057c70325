"""Tells from infrared readings when wheels turn on the spot against a wall. The one rule serves every model.

A sensor that looks where the robot is going can see a wall only for so long before the robot is at that wall.
Wheels that claim more travel than that are not believed, until the sensor loses the wall or the robot backs off.
"""

import math
from collections.abc import Sequence

from kheperad.api import Robot, Wheels

ALLOWANCES = ((0.12, 2.5), (0.3, 1.4), (0.6, 0.8))
"""A share of the reading on contact, and how many times the sensors' reach may be travelled while one reads that much.
They leave room for the keenest sensors on record, so a weak one is only noticed later."""
MOST_OFFSET = 300
"""Counts that a sensor may read with nothing near. Its lowest reading so far replaces this."""
SMOOTHING = 0.4
"""The weight of a new reading, so that noise and a damaged digit neither start nor end anything."""
BESIDE_DEG = 60.0
QUIET = 0.5
"""Of a diagonal sensor's reading. A wall that runs alongside gives the sensor beside it more than this."""


class _Half:
    """The sensors on the front of the robot, or those on its back, and how far it has gone while they saw a wall."""

    def __init__(self, robot: Robot, heading_deg: float) -> None:
        bearings = [(bearing - heading_deg + 180) % 360 - 180 for bearing in robot.bearings_deg]
        radius, reach = robot.diameter_mm / 2, robot.proximity_reach_mm
        # Further out than this, a sensor also sees a wall that the robot only follows.
        ahead_deg = math.degrees(math.asin(radius / (radius + 0.9 * reach)))
        self._ahead = [k for k, bearing in enumerate(bearings) if abs(bearing) <= ahead_deg]
        self._diagonal = {
            k: [j for j, other in enumerate(bearings) if other * bearing > 0 and abs(bearing) + 10 < abs(other) <= 110]
            for k, bearing in enumerate(bearings)
            if ahead_deg < abs(bearing) < BESIDE_DEG
        }
        """Each with the sensors further out on its side."""
        self._on_left = [bearing > 0 for bearing in bearings]
        self._limits = [(level, reaches * reach) for level, reaches in ALLOWANCES]
        self._travelled_mm = [[0.0] * len(ALLOWANCES) for _ in bearings]
        self._before = [0.0] * len(bearings)
        self.is_blocked = False

    def update(self, seen: Sequence[float], peaks: Sequence[float], forward_mm: float) -> None:
        """`forward_mm` is claimed since the last reading."""
        self.is_blocked, in_the_way = False, self._in_the_way(seen, peaks)
        for k, reading in in_the_way.items():
            travelled = self._travelled_mm[k]
            for index, (level, limit_mm) in enumerate(self._limits):
                throughout = min(reading, self._before[k]) >= level
                travelled[index] = max(0.0, min(limit_mm, travelled[index] + forward_mm)) if throughout else 0.0
                self.is_blocked |= travelled[index] == limit_mm
            self._before[k] = reading

    def _in_the_way(self, seen: Sequence[float], peaks: Sequence[float]) -> dict[int, float]:
        """Until a sensor that looks ahead has shown that it works, the diagonal ones stand in for it."""
        readings, faintest = {k: seen[k] for k in self._ahead}, ALLOWANCES[0][0]
        needed = not any(peaks[k] >= ALLOWANCES[1][0] for k in self._ahead)
        alone = [
            k
            for k, outer in self._diagonal.items()
            if needed and outer and seen[k] >= faintest and all(seen[j] < QUIET * seen[k] for j in outer)
        ]
        on_both_sides = len({self._on_left[k] for k in alone}) == 2
        for k, outer in self._diagonal.items():
            # A sensor beside it may be quiet only because it is weak, so each is also compared with its own peak.
            counts = k in alone and (
                on_both_sides
                or all(peaks[j] >= faintest and seen[j] / peaks[j] < QUIET * seen[k] / peaks[k] for j in outer)
            )
            readings[k] = seen[k] if counts else 0.0
        return readings


class Contact:
    """Give it every proximity reading and every pair of wheel speeds, in the order that they came."""

    def __init__(self, robot: Robot) -> None:
        self._on_contact = robot.proximity_max * robot.proximity_on_contact
        self._front, self._back = _Half(robot, 0), _Half(robot, 180)
        self._smooth: list[float] = []
        self._offsets = [float(MOST_OFFSET)] * len(robot.bearings_deg)
        self._peaks = [0.0] * len(robot.bearings_deg)
        self._forward_mm = self._forward_mm_s = 0.0

    def see(self, counts: Sequence[int]) -> None:
        """The robot's own numbers, before any calibration."""
        before = self._smooth or counts
        self._smooth = [old + SMOOTHING * (new - old) for old, new in zip(before, counts, strict=True)]
        self._offsets = list(map(min, self._offsets, self._smooth))
        seen = [(value - offset) / self._on_contact for value, offset in zip(self._smooth, self._offsets, strict=True)]
        self._peaks = list(map(max, self._peaks, seen))
        self._front.update(seen, self._peaks, self._forward_mm)
        self._back.update(seen, self._peaks, -self._forward_mm)
        self._forward_mm = 0.0

    def believed(self, claimed: Wheels, for_s: float) -> Wheels:
        """A blocked robot still turns on the spot, at the pace of its slower wheel."""
        left, right = claimed
        before_mm_s, self._forward_mm_s = self._forward_mm_s, (left + right) / 2
        self._forward_mm += min(before_mm_s, self._forward_mm_s, key=abs) * for_s  # one reading may be damaged
        if not (self._front if left + right > 0 else self._back).is_blocked:
            return claimed
        spin = math.copysign(min(abs(left), abs(right)), left) if left * right < 0 else 0.0
        return spin, 0.0 - spin

"""Tells from infrared readings when wheels turn on the spot against a wall. The one rule serves every model.

A sensor that looks where the robot is going can see a wall only for so long before the robot is at that wall.
Wheels that claim more travel than that are not believed, until the sensor loses the wall or the robot backs off.
"""

import math
from collections import deque
from collections.abc import Sequence

from kheperad.api import Robot, Wheels

WEAK, FAINT, PLAIN, STRONG = 0.04, 0.14, 0.3, 0.6
ALLOWANCES = ((FAINT, 2.5), (PLAIN, 1.4), (STRONG, 0.8))
"""A share of the reading on contact, and how many times the sensors' reach may be travelled while one reads that much.
They leave room for the keenest sensors on record, so a weak one is only noticed later."""
MOST_OFFSET = 300
"""Counts that a sensor may read too much, with nothing near."""
SMOOTHING = 0.4
"""The weight of a new reading, so that noise and a damaged digit neither start nor end anything."""
OFFSET_SMOOTHING = 0.1
"""Heavier, or the lowest reading would be a dip of the noise."""
KEENEST = 2.25
"""Times what its model's curve gives, for a wall far off a sensor's axis."""
BESIDE_DEG = 60.0
NEW_VIEW_DEG = 45.0
"""After turning on the spot by this much, what a sensor sees may be another wall."""


def _looking_ahead(robot: Robot, bearings_deg: Sequence[float]) -> dict[int, float]:
    """The sensors whose axis meets a wall alongside only out of reach, with what they may see of it all the same."""
    radius, curve = robot.diameter_mm / 2, robot.infrared
    widest_deg = math.degrees(math.asin(radius / (radius + 0.9 * robot.proximity_reach_mm)))
    return {
        k: KEENEST * curve.rise(0, 90 - abs(bearing)) / robot.proximity_rise(0) if curve else 0.0
        for k, bearing in enumerate(bearings_deg)
        if abs(bearing) <= widest_deg
    }


class _Half:
    """The sensors on the front of the robot, or those on its back, and how far it has gone while they saw a wall."""

    def __init__(self, robot: Robot, heading_deg: float) -> None:
        bearings = [(bearing - heading_deg + 180) % 360 - 180 for bearing in robot.bearings_deg]
        self._ahead = _looking_ahead(robot, bearings)
        self._diagonal = {
            k: [j for j, other in enumerate(bearings) if other * bearing > 0 and abs(bearing) + 10 < abs(other) <= 110]
            for k, bearing in enumerate(bearings)
            if k not in self._ahead and abs(bearing) < BESIDE_DEG
        }
        """Each with the sensors further out on its side."""
        self._behind = [k for k, bearing in enumerate(bearings) if abs(bearing) > 145]
        self._on_left = [bearing > 0 for bearing in bearings]
        self._limits = [(level, reaches * robot.proximity_reach_mm) for level, reaches in ALLOWANCES]
        self._before = [0.0] * len(bearings)
        self.forget()

    def forget(self) -> None:
        self._travelled_mm = [[0.0] * len(ALLOWANCES) for _ in self._before]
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
        readings = {k: seen[k] - alongside for k, alongside in self._ahead.items()} | dict.fromkeys(self._diagonal, 0.0)
        if all(peaks[k] < PLAIN for k in self._ahead):
            for k in self._diagonal:
                if seen[k] >= FAINT and self._faces_a_wall(k, seen, peaks):
                    readings[k] = seen[k]
        if self._weakly_on_both_sides(seen):
            readings |= {k: max(readings[k], FAINT) for k in self._ahead}
        return readings

    def _weakly_on_both_sides(self, seen: Sequence[float]) -> bool:
        """Less than `FAINT` ahead may come from a wall alongside, but that lights one side only. A corridor lights
        the sides far more than the front, and stray light shows behind as well."""
        least = WEAK + max((seen[k] for k in self._behind), default=0.0)
        lit = {self._on_left[k] for k in (*self._ahead, *self._diagonal) if seen[k] >= least}
        ahead = max((seen[k] - alongside for k, alongside in self._ahead.items()), default=0.0)
        return len(lit) == 2 and ahead >= max(least, max(seen) / 3)

    def _faces_a_wall(self, k: int, seen: Sequence[float], peaks: Sequence[float]) -> bool:
        """A wall that runs alongside shows more on the sensors further out, unless they are weak or dead."""

        def outshines(k: int, by: float) -> bool:
            return seen[k] > by * max((seen[j] for j in self._diagonal[k]), default=math.inf)

        opposite = [j for j in self._diagonal if self._on_left[j] != self._on_left[k]]
        head_on = outshines(k, 2) and any(seen[j] >= FAINT and outshines(j, 2) for j in opposite)
        cornered = outshines(k, 1.25) and any(min(seen[j], seen[k]) >= PLAIN for j in opposite)
        # On one side alone, each is compared with its own peak, which a weak sensor does not change.
        fallen = all(peaks[j] >= PLAIN and 2 * seen[j] / peaks[j] < seen[k] / peaks[k] for j in self._diagonal[k])
        return head_on or cornered or (outshines(k, 2) and fallen)


def _smoothed(before: Sequence[float], counts: Sequence[int], weight: float) -> list[float]:
    return [old + weight * (new - old) for old, new in zip(before or counts, counts, strict=True)]


class _Offsets:
    """What each sensor reads with nothing near: its lowest since the turn on the spot before the last.

    In a whole turn each sensor has looked every way, so what it read throughout is its own.
    """

    def __init__(self, robot: Robot) -> None:
        usual = robot.infrared.floor * robot.proximity_max if robot.infrared else 0.0
        self._most = self._earlier = self._lowest = [usual + MOST_OFFSET] * len(robot.bearings_deg)
        self._last: deque[Sequence[int]] = deque(maxlen=3)
        self._slow: list[float] = []
        self._readings, self._spun_deg = 0, 0.0

    def after(self, counts: Sequence[int]) -> list[float]:
        self._last.append(counts)
        self._readings += 1
        undamaged = [sorted(own)[len(own) // 2] for own in zip(*self._last, strict=True)]
        self._slow = _smoothed(self._slow, undamaged, max(OFFSET_SMOOTHING, 1 / self._readings))
        lowest = list(map(min, self._lowest, self._slow))
        if self._readings * OFFSET_SMOOTHING >= 1:  # before that it is a mean of too few to keep
            self._lowest = lowest
        return list(map(min, self._earlier, lowest))

    def spin(self, degrees: float) -> None:
        self._spun_deg += degrees
        if abs(self._spun_deg) >= 360:
            self._earlier, self._lowest, self._spun_deg = self._lowest, self._most, 0.0


class Contact:
    """Give it every proximity reading and every pair of wheel speeds, in the order that they came."""

    def __init__(self, robot: Robot) -> None:
        self._on_contact, self._wheelbase_mm = robot.proximity_max * robot.proximity_rise(0), robot.wheelbase_mm
        self._front, self._back, self._offsets = _Half(robot, 0), _Half(robot, 180), _Offsets(robot)
        self._smooth: list[float] = []
        self._peaks = [0.0] * len(robot.bearings_deg)
        self._forward_mm = self._forward_mm_s = self._spun_deg = 0.0

    def see(self, counts: Sequence[int]) -> None:
        """The robot's own numbers, before any calibration."""
        self._smooth, offsets = _smoothed(self._smooth, counts, SMOOTHING), self._offsets.after(counts)
        seen = [max(0, value - offset) / self._on_contact for value, offset in zip(self._smooth, offsets, strict=True)]
        self._peaks = list(map(max, self._peaks, seen))
        self._front.update(seen, self._peaks, self._forward_mm)
        self._back.update(seen, self._peaks, -self._forward_mm)
        self._forward_mm = 0.0

    def believed(self, claimed: Wheels, for_s: float) -> Wheels:
        """A blocked robot still turns on the spot, at the pace of its slower wheel."""
        left, right = claimed
        before_mm_s, self._forward_mm_s = self._forward_mm_s, (left + right) / 2
        self._forward_mm += min(before_mm_s, self._forward_mm_s, key=abs) * for_s  # one reading may be damaged
        spin = math.copysign(min(abs(left), abs(right)), left) if left * right < 0 else 0.0
        self._spun_deg += (degrees := math.degrees(2 * spin * for_s / self._wheelbase_mm))
        self._offsets.spin(degrees)
        if abs(self._spun_deg) >= NEW_VIEW_DEG:
            self._spun_deg = 0.0
            self._front.forget()
            self._back.forget()
        return (spin, 0.0 - spin) if (self._front if left + right > 0 else self._back).is_blocked else claimed

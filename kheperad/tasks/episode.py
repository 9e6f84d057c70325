"""Fitness of one cycle. The daemon calls these functions and the simulator compiles them.

`left` and `right` are measured wheel speeds over top speed, within -1..1. `proximity` is the highest
infrared reading, 0..1; the paper's two functions ignore it.
"""

from collections.abc import Callable
from typing import Any, Literal

Fitness = Callable[[float, float, float], float]
FitnessName = Literal["explicit", "implicit"]


def implicit(left: float, right: float, proximity: float = 0.0) -> float:
    return 0.0 if left < 0 or right < 0 else left + right


def explicit(left: float, right: float, proximity: float = 0.0) -> float:
    drive = (abs(left) + abs(right)) / 2
    straight = 1 - abs(left - right) / 2
    forward = (max(left, 0.0) + max(right, 0.0)) / 2
    return 0.1 * drive + 0.5 * straight + 0.4 * forward


FITNESS: dict[str, Fitness] = {"explicit": explicit, "implicit": implicit}

TOP_SPEED_MM_S = 80.0
RESET_S = 1.0
RESET_LIMIT_S = 5.0
SATURATED = 0.95
"""The reset goes on while a proximity sensor reads this much. Noise keeps a saturated one just below 1."""

MOST_LOST = 0.05
"""Of an epoch's cycles. With more lost readings it has no fitness."""

GIVE_UP_S = 3.0
"""An epoch that may be given up is judged after each stretch this long, by that stretch alone."""


def cycles_in(seconds: float, period_s: float) -> int:
    return max(1, round(seconds / period_s))


def reset_is_done(elapsed_s: float, proximity: float) -> bool:
    return elapsed_s > RESET_S - 1e-9 and proximity < SATURATED


def extrapolated(mean: Any, cycles_run: int, lately: Any, cycles: int) -> Any:
    """The fitness of an epoch that was given up: as if it had gone on as in its last stretch."""
    return mean + (lately - mean) * (1 - cycles_run / cycles)


def normalised(speed_mm_s: float, top_speed_mm_s: float) -> float:
    return min(1.0, max(-1.0, speed_mm_s / top_speed_mm_s))

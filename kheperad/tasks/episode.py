"""The rules of an episode, for the daemon, the simulator and Gymnasium: its reset, its score, and giving it up.

The paper's fitness is that of one cycle. The daemon calls those functions and the simulator compiles them.
`left` and `right` are measured wheel speeds over top speed, within -1..1. `proximity` is the highest
infrared reading, 0..1; the paper's two functions ignore it.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from kheperad.api import Source
from kheperad.api.robot import PERIOD_S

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


class Trial(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[trial]` table. These are the defaults of every way to score a controller."""

    epochs: Annotated[int, Meta(ge=1, le=1000)] = 2
    seconds: Annotated[float, Meta(gt=0, le=3600)] = 30.0
    fitness: FitnessName = "explicit"
    top_speed_mm_s: Annotated[float, Meta(gt=0, le=10_000)] = TOP_SPEED_MM_S
    period_s: Annotated[float, Meta(ge=0.001, le=10)] = PERIOD_S
    reset: str = "braitenberg"
    """The plugin that drives before each episode, or `none`."""

    def cycles(self, seconds: float) -> int:
        return cycles_in(seconds, self.period_s)

    @property
    def reset_source(self) -> Source | None:
        return None if self.reset.lower() == "none" else Source(self.reset)

    @property
    def reset_cycles(self) -> tuple[int, int]:
        """At least, and at most."""
        return self.cycles(RESET_S), self.cycles(RESET_LIMIT_S)

    @property
    def give_up_cycles(self) -> int:
        return self.cycles(GIVE_UP_S)


def reset_is_done(cycle: Any, nearest: Any, shortest: int, longest: int) -> Any:
    """After that cycle, counted from 1, and its highest infrared reading. For numbers and for lanes."""
    return (cycle >= longest) | ((cycle >= shortest) & (nearest < SATURATED))


def extrapolated(mean: Any, cycles_run: int, lately: Any, cycles: int) -> Any:
    """The fitness of an epoch that was given up: as if it had gone on as in its last stretch."""
    return mean + (lately - mean) * (1 - cycles_run / cycles)


def normalised(speed_mm_s: float, top_speed_mm_s: float) -> float:
    return min(1.0, max(-1.0, speed_mm_s / top_speed_mm_s))

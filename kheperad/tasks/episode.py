"""The rules of an episode, for the daemon, the simulator and Gymnasium: its reset, its score, and giving it up.

The paper's fitness is that of one cycle. The daemon calls those functions and the simulator compiles them.
`left` and `right` are measured wheel speeds over top speed, within -1..1. `proximity` is the highest
infrared reading, 0..1; the paper's two functions ignore it.
"""

from collections import deque
from collections.abc import Callable
from statistics import fmean
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from kheperad.api import Source, Wheels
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

MOST_REPEATS = 2
"""Of an epoch that lost too many."""

SPIN_MM_S = (40.0, -40.0)
"""To tell whether stalled wheels are jammed. No wall can keep a round robot from turning on the spot."""

COMMANDS_REMEMBERED = 5

GIVE_UP_S = 3.0
"""An epoch that may be given up is judged after each stretch this long, by that stretch alone."""


def cycles_in(seconds: float, period_s: float) -> int:
    return max(1, round(seconds / period_s))


class Trial(Struct, frozen=True, forbid_unknown_fields=True):
    """How a controller is scored. These are the defaults of every way to score one."""

    epochs: Annotated[int, Meta(ge=1, le=1000)] = 2
    """How many epochs each individual gets. Its fitness is their mean."""
    seconds: Annotated[float, Meta(gt=0, le=3600)] = 30.0
    """How long an epoch lasts."""
    fitness: FitnessName = "explicit"
    """Which of the paper's functions counts if there is no `[task]`: `explicit` or `implicit`."""
    top_speed_mm_s: Annotated[float, Meta(gt=0, le=10_000)] = TOP_SPEED_MM_S
    """The wheel speed that counts as full speed in the fitness."""
    period_s: Annotated[float, Meta(ge=0.001, le=10)] = PERIOD_S
    """How long a cycle lasts."""
    reset: str = "braitenberg"
    """The plugin that drives, unscored, before each epoch; or `none`."""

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


DEFAULT_TRIAL = Trial()


def reset_is_done(cycle: Any, nearest: Any, shortest: int, longest: int) -> Any:
    """After that cycle, counted from 1, and its highest infrared reading. For numbers and for lanes."""
    return (cycle >= longest) | ((cycle >= shortest) & (nearest < SATURATED))


def extrapolated(mean: Any, cycles_run: int, lately: Any, cycles: int) -> Any:
    """The fitness of an epoch that was given up: as if it had gone on as in its last stretch."""
    return mean + (lately - mean) * (1 - cycles_run / cycles)


def normalised(speed_mm_s: float, top_speed_mm_s: float) -> float:
    return min(1.0, max(-1.0, speed_mm_s / top_speed_mm_s))


def too_many_lost(lost: int, cycles: int) -> bool:
    return lost > MOST_LOST * cycles


class SpeedCheck:
    """A robot's line has no checksum, so a damaged digit can pass for a speed."""

    def __init__(self, top_speed_mm_s: float) -> None:
        self.top_speed_mm_s = top_speed_mm_s
        self._commands: deque[Wheels] = deque(maxlen=COMMANDS_REMEMBERED)

    def credible(self, speeds_mm_s: Wheels | None) -> bool:
        """Whether each wheel is within half the top speed of the span of zero and its recent commands."""
        margin = self.top_speed_mm_s / 2
        spans = zip((0.0, 0.0), *self._commands, strict=True)
        return speeds_mm_s is not None and all(
            min(span) - margin <= speed <= max(span) + margin for speed, span in zip(speeds_mm_s, spans, strict=True)
        )

    def remember(self, command_mm_s: Wheels | None) -> None:
        self._commands.append(command_mm_s or (0.0, 0.0))


class EpochScore:
    """The paper's fitness of one epoch on a robot, a cycle at a time. Lost cycles are left out of the mean."""

    def __init__(self, trial: Trial, give_up_below: float | None = None) -> None:
        self._trial, self._bar, self._length = trial, give_up_below, trial.cycles(trial.seconds)
        self._total, self._stretch = 0.0, list[float]()
        self.cycles = self.scored = 0
        self.given_up = False

    @property
    def cycles_left(self) -> int:
        return 0 if self.given_up else self._length - self.cycles

    def add(self, speeds_mm_s: Wheels | None) -> None:
        """The speeds that were measured after one cycle, or None if it was lost."""
        self.cycles += 1
        if speeds_mm_s is not None:
            left, right = (normalised(speed, self._trial.top_speed_mm_s) for speed in speeds_mm_s)
            self._stretch.append(FITNESS[self._trial.fitness](left, right, 0.0))
            self._total, self.scored = self._total + self._stretch[-1], self.scored + 1
        if self.cycles % self._trial.give_up_cycles == 0 and self.cycles_left:
            self.given_up = self._bar is not None and bool(self._stretch) and fmean(self._stretch) < self._bar
            if not self.given_up:
                self._stretch.clear()

    @property
    def fitness(self) -> float:
        mean = self._total / max(self.scored, 1)
        return float(extrapolated(mean, self.cycles, fmean(self._stretch), self._length)) if self.given_up else mean

    @property
    def weight(self) -> int:
        """In the mean over epochs. One that was given up stands for a whole one."""
        return self._length if self.given_up else self.scored

    @property
    def is_sound(self) -> bool:
        return not too_many_lost(self.cycles - self.scored, self.cycles)

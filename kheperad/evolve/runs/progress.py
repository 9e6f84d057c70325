"""What a run tells of itself while it works."""

import sys
import time
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from kheperad.evolve.scoring.rounds import Result
from kheperad.host.command_line import printable


class Generation(Struct, frozen=True):
    """A row of generations.csv."""

    generation: int
    mean: float
    best: float
    worst: float
    reference: float | None
    collisions_per_minute: float | None
    robot_s: float
    """Since the run began."""
    battery: float | None
    """The lowest level."""
    coverage: float | None = None
    """The share of the archive's cells that are filled."""

    @classmethod
    def of(
        cls, number: int, fitness: NDArray[np.float64], results: list[Result], reference: Result | None, robot_s: float
    ) -> Self:
        rates = [result.collisions_per_minute for result in results if result.collisions_per_minute is not None]
        return cls(
            generation=number,
            mean=round(float(fitness.mean()), 6),
            best=float(fitness.max()),
            worst=float(fitness.min()),
            reference=reference.fitness if reference else None,
            collisions_per_minute=round(sum(rates) / len(rates), 3) if rates else None,
            robot_s=round(robot_s, 1),
            battery=min((result.battery for result in results if result.battery is not None), default=None),
        )


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class Progress:
    """Is told how a run is going, and prints nothing. Subclass it to follow a run."""

    def begin(self, generations: int, robot_s: float, on_robots: bool) -> None: ...
    def recalled(self, results: list[Result]) -> None: ...
    def scored(self, results: list[Result], done: int, total: int) -> None: ...
    def generation(self, generation: Generation) -> None: ...
    def note(self, text: str) -> None: ...


class PrintedProgress(Progress):
    """Prints a line for each individual on a robot, and for each generation unless they come too fast."""

    def begin(self, generations: int, robot_s: float, on_robots: bool) -> None:
        self._generations, self._to_do_s, self._on_robots = generations, robot_s, on_robots
        self._done_s = 0.0
        self._began = self._printed = time.monotonic()

    def recalled(self, results: list[Result]) -> None:
        self._to_do_s -= sum(result.robot_s for result in results)

    def scored(self, results: list[Result], done: int, total: int) -> None:
        self._done_s += sum(result.robot_s for result in results)
        if self._on_robots:
            last = results[-1]
            where = f"generation {last.generation}/{self._generations}, {last.purpose} {done}/{total}"
            self.note(f"{where}: fitness {last.fitness:.3f}{self._left()}")

    def generation(self, generation: Generation) -> None:
        if self._generations <= 100 or time.monotonic() - self._printed > 1:
            self._printed = time.monotonic()
            drift = "" if generation.reference is None else f", reference {generation.reference:.3f}"
            figures = f"mean {generation.mean:.3f}, best {generation.best:.3f}{drift}"
            figures += "" if generation.coverage is None else f", {generation.coverage:.0%} of the archive filled"
            self.note(f"generation {generation.generation}/{self._generations}: {figures}{self._left()}")

    def _left(self) -> str:
        left_s = (time.monotonic() - self._began) * (self._to_do_s / self._done_s - 1) if self._done_s else 0
        return f", {duration(left_s)} left" if left_s >= 1 else ""

    def note(self, text: str) -> None:
        # A closed terminal or a full disk must not end a night's run.
        try:
            print(printable(text), file=sys.stderr, flush=True)
        except OSError:
            return

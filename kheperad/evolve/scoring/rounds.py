"""What it means to score genomes, wherever that happens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, get_args

from msgspec import Struct

from kheperad.api.errors import KheperaError
from kheperad.api.genome import Genomes

Purpose = Literal["search", "reference", "finalist", "champion"]
_PURPOSES = get_args(Purpose)


class NoRobotLeft(KheperaError):
    """The last one was stopped by an operator, or cannot go on by itself."""


@dataclass(frozen=True)
class Fleet:
    """The robots that score. With no sockets, the simulator does."""

    sockets: Sequence[str]
    model: str | None
    """That they must be, if it is known."""
    began: float
    """When a person asked for this work, on `kheperad.host.clock`. Any stop since then holds against it."""


def _key(of: "Round | Result") -> tuple[int, int, int]:
    """Rounds happen in the order of their keys, and each draws its luck from its key."""
    return of.generation, _PURPOSES.index(of.purpose), of.heat


@dataclass(frozen=True)
class Round:
    """Some genomes, each scored in the same way."""

    generation: int
    purpose: Purpose
    epochs: int
    seconds: float
    heat: int = 0
    give_up_below: float | None = None
    describe: bool = False
    """Whether its results are to have descriptors."""
    spells_genomes: bool = True
    """Otherwise the simulator leaves `Result.genome` empty, which is quicker."""

    @property
    def key(self) -> tuple[int, int, int]:
        return _key(self)


class Result(Struct, omit_defaults=True, gc=False):
    """One line of results.jsonl."""

    generation: int
    purpose: Purpose
    individual: int
    genome: str
    fitness: float
    robot_s: float
    """The robot time that it took, or would have taken."""
    heat: int = 0
    collisions_per_minute: float | None = None
    """Only the simulator knows."""
    robot: str | None = None
    left_out: int | None = None
    """Cycles whose wheel speeds were missing or impossible."""
    speeds_from: str | None = None
    battery: float | None = None
    descriptor: list[float] | None = None
    """The mean over its epochs."""

    @property
    def key(self) -> tuple[int, int, int]:
        return _key(self)


Deliver = Callable[[list[Result]], None]


class Scorer(Protocol):
    def score(self, round_: Round, genomes: Genomes, wanted: Sequence[int], deliver: Deliver) -> None:
        """Score the rows `wanted`, and deliver their results as they come."""

"""A sweep's conditions, sorted by the fitness function that scores them. Only those of one function are comparable."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from kheperad.evolve.scoring.intervals import mean_interval
from kheperad.evolve.sweeps.cells import Cell, Outcome


class Group(Struct, frozen=True):
    """The seeds of one experiment, by their champions' fitness on unseen trials."""

    label: str
    fitness: list[float]
    mean: float
    interval: tuple[float, float] | None
    function: str
    success: float | None

    def __str__(self) -> str:
        interval = " ({:.3f} to {:.3f})".format(*self.interval) if self.interval else ""
        solved = "" if self.success is None else f"  {self.success:4.0%} solved"
        return f"{self.mean:.3f}{interval}{solved}  {self.label}"


def label_of(cell: Cell) -> str:
    return ", ".join([cell.preset, *(f"{key}={value}" for key, value in cell.point.items())])


def groups_of(outcomes: Sequence[Outcome]) -> list[Group]:
    seeds = defaultdict(list)
    for outcome in outcomes:
        seeds[label_of(outcome.cell)].append(outcome)
    functions = {label: runs[0].cell.experiment.fitness_identity() for label, runs in seeds.items()}
    namesakes, groups = Counter(name for name, _ in set(functions.values())), []
    for label, runs in seeds.items():
        (name, digest), fitness = functions[label], [run.unseen.fitness for run in runs]
        solved = [run.unseen.success for run in runs if run.unseen.success is not None]
        function = name if namesakes[name] == 1 else f"{name} ({digest[:8]})"
        success = statistics.fmean(solved) if solved else None
        groups.append(Group(label, fitness, statistics.fmean(fitness), mean_interval(fitness), function, success))
    return groups


def by_function(groups: Sequence[Group]) -> dict[str, list[Group]]:
    families = defaultdict(list)
    for group in groups:
        families[group.function].append(group)
    return dict(families)

"""The part of a report that shows fitness over the generations."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from kheperad.api import KheperaError
from kheperad.evolve.reports import figures
from kheperad.evolve.reports.sections import Picture, Section
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.tasks import fingerprint


def columns_of(directory: RunDirectory) -> figures.Columns:
    try:
        table = np.genfromtxt(directory.generations_file, delimiter=",", names=True, ndmin=1, encoding="utf-8-sig")
        columns = {name: table[name] for name in ("generation", "mean", "best", "reference", "robot_s")}
        return columns | {"collisions": table["collisions_per_minute"]}
    except (OSError, ValueError, IndexError) as error:
        raise KheperaError(
            f"{directory.generations_file}: unreadable. `khepera-evolve resume` makes it anew."
        ) from error


def function_of(directory: RunDirectory) -> tuple[str, str]:
    """A name and a hash. Two runs' scores can be compared only if both are the same."""
    settings = directory.settings()
    name, digest = directory.experiment(settings, read_task=False).fitness_identity(settings.own_function)
    if settings.own_function is None:
        return name, digest
    digest = settings.task_fingerprint or settings.fitness_fingerprint or fingerprint.VARIES
    return name, str(directory.path) if digest == fingerprint.VARIES else digest


def learning_section(directory: RunDirectory, others: Sequence[RunDirectory]) -> Section:
    columns = columns_of(directory)
    lines = {name: (columns, name) for name in ("best", "mean", "reference") if not np.isnan(columns[name]).all()}
    curves = figures.svg(figures.curves(lines, "Fitness"))
    section = Section("Learning", [Picture("fitness", curves, "A generation's best is partly luck.")])
    if not np.isnan(columns["collisions"]).all():
        curves = figures.svg(figures.curves({"population mean": (columns, "collisions")}, "Collisions a minute"))
        section.parts.append(Picture("collisions", curves, "A robot that stays against a wall collides only once."))
    if others:
        section.parts += _comparisons([directory, *others])
    return section


def _comparisons(runs: Sequence[RunDirectory]) -> list[str | Picture]:
    families = defaultdict(list)
    for run in runs:
        families[function_of(run)].append(run)
    namesakes, parts = Counter(name for name, _ in families), list[str | Picture]()
    if len(families) > 1:
        parts.append("Each fitness function has its own figure, since their scores cannot be compared.")
    for number, ((name, digest), family) in enumerate(families.items(), 1):
        best = figures.curves({str(run.path): (columns_of(run), "best") for run in family}, "Best fitness", columns=1)
        caption = f"The best of each generation, by the function {name}{f' ({digest[:8]})' * (namesakes[name] > 1)}."
        parts.append(Picture(f"comparison-{number}" if number > 1 else "comparison", figures.svg(best), caption))
    return parts

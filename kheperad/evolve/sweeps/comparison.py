"""A sweep's tidy table, and its comparison of champions."""

import csv
import io
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from kheperad.evolve.reports import figures
from kheperad.evolve.scoring.intervals import mean_interval
from kheperad.evolve.sweeps.cells import Outcome
from kheperad.host.files import spreadsheet_text, write_whole


class Group(Struct, frozen=True):
    """The seeds of one experiment, by their champions' fitness on unseen trials."""

    label: str
    fitness: list[float]
    mean: float
    interval: tuple[float, float] | None

    def __str__(self) -> str:
        interval = " ({:.3f} to {:.3f})".format(*self.interval) if self.interval else ""
        return f"{self.mean:.3f}{interval}  {self.label}"


def _row(outcome: Outcome) -> dict[str, Any]:
    cell, summary, unseen = outcome.cell, outcome.summary, outcome.unseen
    row = {"preset": cell.preset, **cell.point, "seed": cell.seed}
    row |= {name: getattr(summary, name) for name in ("generations", "mean", "best", "retest", "robot_s")}
    row |= {
        f"unseen_{name}": round(getattr(unseen, name), 6) for name in ("fitness", "collisions_per_minute", "time_stuck")
    }
    row |= {} if unseen.success is None else {"unseen_success": round(unseen.success, 6)}
    row["champion"] = f"runs/{outcome.stem}.bin"
    return {
        key: value if isinstance(value, int | float) else spreadsheet_text(str(value)) for key, value in row.items()
    }


def compare(outcomes: Sequence[Outcome], out: Path) -> list[Group]:
    """Writes sweep.csv and comparison.svg."""
    rows, text = list(map(_row, outcomes)), io.StringIO()
    table = csv.DictWriter(text, list(max(rows, key=len)), lineterminator="\n")
    table.writeheader()
    table.writerows(rows)
    write_whole(out / "sweep.csv", text.getvalue().encode())
    seeds = defaultdict(list)
    for outcome in outcomes:
        label = ", ".join([outcome.cell.preset, *(f"{key}={value}" for key, value in outcome.cell.point.items())])
        seeds[label].append(outcome.unseen.fitness)
    groups = [Group(label, found, statistics.fmean(found), mean_interval(found)) for label, found in seeds.items()]
    plot = figures.intervals([(group.label, group.fitness, group.interval) for group in groups])
    write_whole(out / "comparison.svg", figures.svg(plot).encode())
    return groups

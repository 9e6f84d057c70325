"""The paper's Table 1, over many seeds."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from kheperad.evolve.experiment import load_experiment
from kheperad.evolve.runs.run import evolve

PAPER = {
    "proximity-implicit": (0.56, 0.76),
    "proximity-explicit": (0.62, 0.83),
    "laplace-implicit": (1.02, 1.76),
    "laplace-explicit": (0.57, 0.83),
    "raw-plus4": (0.51, 0.84),
    "raw-plus2": (0.50, 0.53),
    "raw": (0.50, 0.52),
}
"""Mean and best of generation 12, from one run each on a real robot."""


class Spread(Struct, frozen=True):
    median: float
    lower_quartile: float
    upper_quartile: float

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.lower_quartile:.2f}-{self.upper_quartile:.2f})"


class Row(Struct, frozen=True):
    preset: str
    generations: int
    paper_mean: float
    paper_best: float
    mean: Spread
    best: Spread
    retest: Spread


def table1(seeds: int, changes: Mapping[str, Any], jobs: int | None) -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for preset, paper in PAPER.items():
            experiment = load_experiment(preset, changes=changes)
            runs = [evolve(experiment, Path(folder, f"{preset}{s}"), s, jobs=jobs) for s in range(1, seeds + 1)]
            spreads = np.percentile([(run.mean, run.best, run.retest) for run in runs], [50, 25, 75], axis=0).T
            rows.append(Row(preset, runs[0].generations, *paper, *(Spread(*spread) for spread in spreads.tolist())))
    return rows


def as_markdown(rows: list[Row]) -> str:
    cells = [("Preset", "Paper mean", "Mean", "Paper best", "Best", "Champion's retest"), ("---",) * 6]
    cells += [
        (r.preset, f"{r.paper_mean:.2f}", str(r.mean), f"{r.paper_best:.2f}", str(r.best), str(r.retest)) for r in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)

"""Reruns the presets for which a plugin has published figures, over many seeds."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from kheperad.api import registry
from kheperad.evolve.experiment import load_experiment
from kheperad.evolve.runs.run import evolve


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


def published() -> dict[str, tuple[float, float]]:
    return {preset: row for plugin in registry.plugins().values() for preset, row in plugin.published.items()}


def table1(seeds: int, changes: Mapping[str, Any], jobs: int | None) -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for preset, paper in published().items():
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

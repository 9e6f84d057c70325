"""A sweep's figures. No two fitness functions share an axis."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from kheperad.evolve.reports.figures import plain
from kheperad.evolve.sweeps.groups import Group

COLOURS = list(map(str, TABLEAU_COLORS.values()))
NARROW_INCHES = 4.4
"""At this width the lettering is still legible on a phone."""
MOST_POINTS = 300


def _narrow(height: float) -> tuple[Figure, Axes]:
    figure = Figure((NARROW_INCHES, height), layout="constrained")
    return figure, figure.subplots()


def _champions(axes: Axes, groups: Sequence[Group], names: Sequence[str], colours: Sequence[str]) -> None:
    for row, (group, colour) in enumerate(zip(groups, colours, strict=False)):
        axes.plot(group.fitness, np.full(len(group.fitness), row + 0.25), "|", color="0.4")
        axes.plot(group.interval or (), [row] * len(group.interval or ()), lw=3, color=colour)
        axes.plot(group.mean, row, "o", color=colour)
    axes.set_yticks(range(len(names)), list(map(plain, names)), fontsize=9)
    axes.set(ylim=(len(groups) - 0.4, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.25)


def comparison(families: Mapping[str, Sequence[Group]]) -> Figure:
    """A panel for each function, and a row for each condition."""
    heights = [1 + 0.35 * len(groups) for groups in families.values()]
    width = 5 + 0.07 * max(len(group.label) for groups in families.values() for group in groups)
    figure = Figure((width, min(0.4 + sum(heights), 300)), layout="constrained")
    panels = figure.subplots(len(families), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (function, groups) in zip(panels, families.items(), strict=True):
        _champions(axes, groups, [group.label for group in groups], COLOURS[:1] * len(groups))
        axes.set_xlabel(plain(f"Fitness: {function}"))
    figure.suptitle("Champions on unseen trials: each seed, and the mean with its 95% interval", fontsize=10)
    return figure


def champions(groups: Sequence[Group], names: Sequence[str]) -> Figure:
    figure, axes = _narrow(0.8 + 0.35 * len(groups))
    _champions(axes, groups, names, COLOURS)
    axes.set_xlabel("Fitness on unseen trials")
    return figure


def curves(conditions: Mapping[str, NDArray[np.float64]], y_label: str) -> Figure:
    """Each condition has a row for each seed, and a column for each generation. It gets a median and a band."""
    figure, axes = _narrow(3)
    for (name, runs), colour in zip(conditions.items(), COLOURS, strict=False):
        shown = np.linspace(0, runs.shape[1] - 1, min(runs.shape[1], MOST_POINTS)).round().astype(int)
        low, median, high = np.percentile(runs[:, shown], [25, 50, 75], axis=0)
        axes.fill_between(shown + 1, low, high, color=colour, alpha=0.2, lw=0)
        axes.plot(shown + 1, median, color=colour, lw=1.4, marker="." if len(shown) < 20 else "", label=name)
    axes.set(xlabel="Generation", ylabel=y_label)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=5, frameon=False, columnspacing=1.2, handlelength=1.2)
    return figure

"""The figures of a report."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from kheperad.host.files import write_whole

WIDTH = 4.6
"""In inches. On a phone its words are then still large enough to read."""
LONGEST_LABEL = 45
Columns = Mapping[str, NDArray[np.float64]]
"""Those of generations.csv. What is not known is NaN."""


def svg(figure: Figure) -> str:
    return _encoded(figure, "svg").decode()


def save(figure: Figure, path: Path) -> None:
    """In the format that its name ends with."""
    write_whole(path, _encoded(figure, path.suffix[1:].lower()))


def _encoded(figure: Figure, kind: str) -> bytes:
    data = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "kheperad"}):
        figure.savefig(data, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else None)
    return data.getvalue()


def plain(text: str) -> str:
    """Keeps matplotlib from reading a user's words as mathematics, or as a hidden label."""
    return "\u200b" + text.replace("$", r"\$")


def chart(x_label: str, y_label: str, height: float = 3.0) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def curves(lines: Mapping[str, tuple[Columns, str]], y_label: str, columns: int = 3) -> Figure:
    """Its legend has so many `columns`."""
    figure, axes = chart("Generation", y_label, 2.8 + 0.22 * -(-len(lines) // columns))
    for index, (label, (table, name)) in enumerate(lines.items()):
        marker = "+o*xsd"[index % 6] if len(table[name]) <= 40 else ""
        label = label if len(label) <= LONGEST_LABEL else f"…{label[-LONGEST_LABEL:]}"
        axes.plot(table["generation"], table[name], marker=marker, fillstyle="none", lw=1, label=plain(label))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=columns, frameon=False)
    return figure


def raster(spikes: Mapping[str, Sequence[float]], start_s: float, end_s: float) -> Figure:
    figure, axes = chart("Time, s", "", height=1 + min(0.17 * len(spikes), 9))
    colours = ["tab:blue" if name.startswith("n") else "0.4" for name in spikes]
    axes.eventplot([list(times) for times in spikes.values()], colors=colours, linelengths=0.8, linewidths=0.8)
    axes.set_yticks(range(len(spikes)), list(map(plain, spikes)), fontsize=9)
    axes.set(xlim=(start_s, end_s), ylim=(len(spikes) - 0.5, -0.5))
    return figure

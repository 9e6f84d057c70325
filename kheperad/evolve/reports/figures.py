"""The figures of a report."""

import io
import itertools
import math
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Polygon, Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from kheperad.api import Arena, Episode

Columns = Mapping[str, NDArray[np.float64]]
"""Those of generations.csv. What is not known is NaN."""


def svg(figure: Figure) -> str:
    text = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": "kheperad"}):
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()


def plain(text: str) -> str:
    """Keeps matplotlib from reading a user's words as mathematics, or as a hidden label."""
    return "\u200b" + text.replace("$", r"\$")


def chart(x_label: str, y_label: str, height: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure((7.5, height), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def curves(lines: Mapping[str, tuple[Columns, str]], y_label: str) -> Figure:
    figure, axes = chart("Generation", y_label)
    for index, (label, (columns, name)) in enumerate(lines.items()):
        marker = "+o*xsd"[index % 6] if len(columns[name]) <= 100 else ""
        axes.plot(columns["generation"], columns[name], marker=marker, fillstyle="none", lw=1, label=plain(label))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _marks_and_lamps(axes: Axes, arena: Arena) -> None:
    """Black is drawn as dark grey, so that a path shows on it."""
    shapes: list[tuple[float, Patch]] = []
    for patch in arena.patches:
        (x, y), (width, height) = patch.centre_mm, patch.size_mm or (0, 0)
        disc = Circle((x, y), patch.radius_mm) if patch.radius_mm else None
        shapes.append((patch.grey, disc or Rectangle((x - width / 2, y - height / 2), width, height)))
    for line in arena.lines:
        shapes += [(line.grey, Circle(point, line.width_mm / 2)) for point in line.points_mm]
        for start, end in itertools.pairwise(line.points_mm):
            angle = math.atan2(end[1] - start[1], end[0] - start[0])
            corner = start[0] + math.sin(angle) * line.width_mm / 2, start[1] - math.cos(angle) * line.width_mm / 2
            shapes.append(
                (line.grey, Rectangle(corner, math.dist(start, end), line.width_mm, angle=math.degrees(angle)))
            )
    for grey, shape in sorted(shapes, key=lambda pair: -pair[0]):
        shape.set(color=str(0.55 + 0.45 * grey), linewidth=0.2)
        axes.add_artist(shape)
        shape.set_clip_path(Rectangle((0, 0), arena.width_mm, arena.height_mm, transform=axes.transData))
    for lamp in arena.all_lamps:
        axes.plot(*lamp.centre_mm, "*", color="gold", markeredgecolor="darkorange", markersize=11, zorder=3)


def paths(panels: Sequence[tuple[str, Episode]]) -> Figure:
    """A circle marks the start, and red where the robot touches a wall."""
    columns = min(4, len(panels))
    rows = -(-len(panels) // columns)
    arena = panels[0][1].arena
    shape = min(2.0, max(0.4, arena.height_mm / arena.width_mm))
    figure = Figure((1.875 * max(columns, 2), rows * (1.875 * shape + 0.25)), layout="constrained")
    for index, (title, episode) in enumerate(panels, 1):
        arena, path, radius_mm = episode.arena, episode.pose, episode.robot.diameter_mm / 2
        axes = figure.add_subplot(rows, columns, index, aspect="equal")
        _marks_and_lamps(axes, arena)
        for inner, outline in enumerate(arena.outlines()):
            axes.add_patch(Polygon(outline, facecolor="0.8" if inner else "none", edgecolor="0.2"))
        for wall in arena.walls:
            axes.plot(*zip(wall.start_mm, wall.end_mm, strict=True), color="0.2")
        axes.plot(path[:, 0], path[:, 1], lw=0.9)
        axes.plot(*path[episode.gap_mm < 0.01, :2].T, ".", color="tab:red", markersize=4)
        axes.add_patch(Circle((float(path[0, 0]), float(path[0, 1])), radius_mm, fill=False, edgecolor="tab:green"))
        axes.set_title(plain(title), fontsize=9)
        axes.set_axis_off()
    return figure


def raster(spikes: Mapping[str, Sequence[float]], start_s: float, end_s: float) -> Figure:
    figure, axes = chart("Time, s", "", height=1 + min(0.17 * len(spikes), 9))
    colours = ["tab:blue" if name.startswith("n") else "0.4" for name in spikes]
    axes.eventplot([list(times) for times in spikes.values()], colors=colours, linelengths=0.8, linewidths=0.8)
    axes.set_yticks(range(len(spikes)), list(map(plain, spikes)), fontsize=8)
    axes.set(xlim=(start_s, end_s), ylim=(len(spikes) - 0.5, -0.5))
    return figure


def intervals(groups: Sequence[tuple[str, Sequence[float], tuple[float, float] | None]]) -> Figure:
    """A row for each group: its values, their mean and its confidence interval."""
    label = "Champion's fitness on unseen trials\nEach seed, and the mean with its 95% interval"
    figure, axes = chart(label, "", height=min(1.2 + 0.35 * len(groups), 300))
    figure.set_figwidth(5 + 0.07 * max(len(name) for name, _, _ in groups))
    for row, (_, values, interval) in enumerate(groups):
        axes.plot(values, np.full(len(values), row + 0.22), "|", color="0.5")
        axes.plot(interval or (), [row] * len(interval or ()), lw=3, color="tab:blue")
        axes.plot(np.mean(values), row, "o", color="tab:blue")
    axes.set_yticks(range(len(groups)), [plain(name) for name, _, _ in groups], fontsize=9)
    axes.set(ylim=(len(groups) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.25)
    return figure

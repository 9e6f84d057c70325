"""An archive as a map, and its part of a report."""

import numpy as np
from matplotlib.figure import Figure

from kheperad.api import Arena
from kheperad.evolve.reports.figures import chart
from kheperad.evolve.search.archive import MOST_GRID_AXES, Archive, grid_side

SCATTERED_SIDE = 25
"""Of the map of an archive that is no grid."""


def caption(archive: Archive) -> str:
    folded = " Each square shows the fittest elite with those first two numbers." if len(archive.ranges) > 2 else ""
    filled = f"{len(archive.cells)} of {archive.size} cells are filled.{folded}"
    return f"{filled} The star is the fittest. `khepera-evolve elites` saves any of them as a genome."


def archive_map(archive: Archive, arena: Arena | None = None) -> Figure:
    """Over the first two numbers of the descriptor. Pass the `arena` if they are a place in it."""
    count, ranges = len(archive.ranges), archive.ranges[:2]
    side = grid_side(archive.size, count) if count <= MOST_GRID_AXES else SCATTERED_SIDE
    best = archive.descriptors[archive.fitness.argmax()][:2].clip(*ranges.T)
    if count <= MOST_GRID_AXES:
        squares = np.unravel_index(archive.cells, (side,) * count)[:2]
    else:
        shares = (archive.descriptors[:, :2] - ranges[:, 0]) / np.ptp(ranges, axis=1)
        squares = tuple((shares * side).clip(0, side - 1).astype(int).T)
    fitness = np.full((side,) * len(squares), np.nan)
    np.fmax.at(fitness, squares, archive.fitness)
    if count == 1:
        figure, axes = chart("Descriptor", "Fitness")
        axes.stairs(fitness, np.linspace(ranges[0, 0], ranges[0, 1], side + 1), baseline=None)
        axes.plot(archive.descriptors[:, 0].clip(*ranges[0]), archive.fitness, ".", color="tab:blue", markersize=3)
        axes.plot(best[0], archive.fitness.max(), "*", color="tab:red", markersize=12, clip_on=False)
        return figure
    labels = ("Last x, mm", "Last y, mm") if arena else ("Descriptor 1", "Descriptor 2")
    figure, axes = chart(*labels, height=3.8)
    extent, aspect = tuple(ranges.ravel()), "equal" if arena else "auto"
    image = axes.imshow(fitness.T, origin="lower", extent=extent, aspect=aspect, interpolation="none")  # type: ignore[arg-type]
    figure.set_layout_engine("compressed")
    figure.colorbar(image, label="Fitness")
    if arena:
        walls = [[wall.start_mm, wall.end_mm] for wall in arena.walls]
        for points in [*walls, *([*ring, ring[0]] for ring in arena.outlines())]:
            axes.plot(*zip(*points, strict=True), color="black", lw=2, scalex=False, scaley=False)
    axes.plot(*best, "*", color="tab:red", markeredgecolor="white", markersize=14, clip_on=False)
    return figure

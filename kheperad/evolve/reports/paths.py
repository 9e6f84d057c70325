"""Arenas from above, and the paths that a robot took through them."""

import itertools
import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Polygon, Rectangle

from kheperad.api import Arena, Episode
from kheperad.evolve.reports.figures import plain
from kheperad.sim.outcomes import Outcomes

PANEL_INCHES = 1.875
LEGEND = "A green ring is the start, a blue disc the end, and red a touch."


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


def draw_arena(axes: Axes, arena: Arena) -> None:
    _marks_and_lamps(axes, arena)
    for inner, outline in enumerate(arena.outlines()):
        axes.add_patch(Polygon(outline, facecolor="0.8" if inner else "none", edgecolor="0.2"))
    for wall in arena.walls:
        axes.plot(*zip(wall.start_mm, wall.end_mm, strict=True), color="0.2")
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()


def draw_path(axes: Axes, episode: Episode) -> None:
    """Over its arena, with a ring where it began."""
    draw_arena(axes, episode.arena)
    path, radius_mm = episode.pose, episode.robot.diameter_mm / 2
    axes.plot(path[:, 0], path[:, 1], lw=0.9, color="tab:blue")
    axes.plot(*path[episode.touching, :2].T, ".", color="tab:red", markersize=4)
    axes.add_patch(Circle(path[0, :2].tolist(), radius_mm, fill=False, edgecolor="tab:green", zorder=2))


def panels_of(trials: Outcomes) -> list[tuple[str, Episode]]:
    """Each with its score as its title."""
    assert trials.episodes
    verdicts = (
        itertools.repeat("")
        if trials.success is None
        else (", solved" if solved else ", failed" for solved in trials.success)
    )
    titles = (f"fitness {fitness:z.2f}{verdict}" for fitness, verdict in zip(trials.fitness, verdicts, strict=False))
    return list(zip(titles, trials.episodes.each(), strict=True))


def paths(panels: Sequence[tuple[str, Episode]], columns: int = 4) -> Figure:
    """Each panel is a title and one episode. `LEGEND` explains the marks."""
    columns = min(columns, len(panels))
    rows, arena = -(-len(panels) // columns), panels[0][1].arena
    shape, width = min(2.0, max(0.4, arena.height_mm / arena.width_mm)), PANEL_INCHES * max(1, 2 / columns)
    figure = Figure((width * columns, rows * (width * shape + 0.25)), layout="constrained")
    for index, (title, episode) in enumerate(panels, 1):
        draw_path(axes := figure.add_subplot(rows, columns, index), episode)
        end, radius_mm = episode.pose[-1, :2].tolist(), episode.robot.diameter_mm / 2
        axes.add_patch(Circle(end, radius_mm, color="tab:blue", alpha=0.4, linewidth=0, zorder=2))
        axes.set_title(plain(title), fontsize=9)
    return figure

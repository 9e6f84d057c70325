"""One episode as an SVG picture in which the robot drives. It needs no script."""

import math

import numpy as np
from matplotlib.figure import Figure

from kheperad.api import Episode
from kheperad.evolve.reports import figures, paths

LONGEST_S = 15.0
MOST_FRAMES = 1500
PAUSE = 0.08
"""At the end, as a share of the episode."""
POINTS_PER_INCH = 72


def speed_up(episode: Episode) -> int:
    return math.ceil(len(episode.pose) * episode.period_s / LONGEST_S)


def moving(episode: Episode) -> str:
    arena = episode.arena
    figure = Figure(
        (figures.WIDTH, figures.WIDTH * min(1.3, max(0.3, arena.height_mm / arena.width_mm))), POINTS_PER_INCH
    )
    paths.draw_path(axes := figure.add_axes((0, 0, 1, 1)), episode)
    axes.apply_aspect()
    every = math.ceil(len(episode.pose) / MOST_FRAMES)
    pose = np.column_stack([episode.pose[:, :2], np.unwrap(episode.pose[:, 2])])[::every]
    pose = np.pad(pose, ((0, 1 + int(PAUSE * len(pose))), (0, 0)), "edge")
    x, y = axes.transData.transform(pose[:, :2]).T
    radius = np.ptp(axes.transData.transform([(0, 0), (episode.robot.diameter_mm / 2, 0)])[:, 0])
    seconds = len(pose) * every * episode.period_s / speed_up(episode)

    def animated(kind: str, values: list[str]) -> str:
        return (
            f'<g transform="{kind}({values[0]})"><animateTransform attributeName="transform" type="{kind}" '
            f'dur="{seconds:.3f}s" repeatCount="indefinite" values="{";".join(values)}"/>'
        )

    robot = (
        animated("translate", [f"{a:.1f} {figure.bbox.height - b:.1f}" for a, b in zip(x, y, strict=True)])
        + animated("rotate", [f"{-degrees:z.0f}" for degrees in np.degrees(pose[:, 2])])
        + f'<circle r="{radius:.1f}" fill="#1f77b4" fill-opacity="0.8"/>'
        + f'<path d="M0 0H{radius:.1f}" stroke="white" stroke-width="{radius / 4:.1f}"/></g></g>'
    )
    return figures.svg(figure).replace("</svg>", f"{robot}</svg>")

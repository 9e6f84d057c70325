"""A robot in its arena from above, as an array of pixels. The arena is drawn once for each scene."""

import functools
import math

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Transform
from numpy.typing import NDArray

from kheperad.api import Arena
from kheperad.evolve.reports.paths import draw_arena
from kheperad.gym.cohort import MOST_SCENES, Cohort

SIDE, DPI = 480, 96
BLUE, RED, WHITE = (31, 119, 180), (214, 39, 40), (255, 255, 255)


@functools.lru_cache(MOST_SCENES)
def _background(arena: Arena) -> tuple[NDArray[np.uint8], Transform]:
    """With the way from millimetres to pixels, counted from the lower left."""
    canvas = FigureCanvasAgg(figure := Figure((SIDE / DPI, SIDE / DPI), DPI))
    draw_arena(axes := figure.add_axes((0, 0, 1, 1)), arena)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(canvas.buffer_rgba())[..., :3].copy(), axes.transData  # type: ignore[no-untyped-call]


def frame(cohort: Cohort, robot: int) -> NDArray[np.uint8]:
    """The robot is red while it touches a wall, and a white line shows its heading."""
    episodes = cohort.episodes
    background, to_pixels = _background(episodes.arena_of(robot))
    (x_mm, y_mm, heading), touching = (array[robot] for array in episodes.bodies())
    (x, y), (edge, _) = to_pixels.transform([(x_mm, y_mm), (x_mm + cohort.setting.robot.diameter_mm / 2, y_mm)])
    image, radius = background.copy(), max(edge - x, 3.0)
    rows, columns = (slice(max(0, int(at - radius)), min(SIDE, int(at + radius) + 1)) for at in (SIDE - y, x))
    down, right = np.ogrid[rows, columns]
    east, north = right + 0.5 - x, SIDE - down - 0.5 - y
    ahead, aside = (
        east * math.cos(heading) + north * math.sin(heading),
        north * math.cos(heading) - east * math.sin(heading),
    )
    body = np.hypot(east, north) <= radius
    image[rows, columns][body] = RED if touching else BLUE
    image[rows, columns][body & (ahead > 0) & (abs(aside) < max(0.7, radius / 8))] = WHITE
    return image

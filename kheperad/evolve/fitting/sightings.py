"""Stretches of a log in which a wall is in view, and what the sensors should read in them.

No map is needed. Each stretch has its own wall, with another at right angles on either side, and the wheels say how
the robot moved among them.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.evolve.fitting.log import Floats
from kheperad.sim.kernels.compiling import kernel

GAP, HEADING, LEFT_GAP, RIGHT_GAP, POSE = range(5)
"""A stretch begins with these gaps to its walls, and this heading from the one that is straight at the first."""
WALLS = 3
MOST_TICKS, FEWEST_TICKS, MARGIN_TICKS = 260, 20, 5


def stretches(in_view: NDArray[np.bool_], usable: NDArray[np.bool_], path: Floats, longest: float) -> list[range]:
    """`path` is how far the robot moved in each tick. Long ones are cut, before the wheels' errors add up."""
    wanted, found = (np.convolve(in_view, np.ones(2 * MARGIN_TICKS + 1), "same") > 0) & usable, list[range]()
    for first, end in np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2).tolist():
        pieces = math.ceil(max((end - first) / MOST_TICKS, path[first:end].sum() / longest))
        found += itertools.starmap(range, itertools.pairwise(np.linspace(first, end, pieces + 1, dtype=int).tolist()))
    return [ticks for ticks in found if len(ticks) >= FEWEST_TICKS]


@kernel()
def retrace(moves: Floats, edges: NDArray[Any], poses: Floats, slides: bool, views: Floats, pushed: Floats) -> None:
    """`moves` has each tick's way ahead, its turn, and the turn that is left to a body that a wall holds.

    Fills `views` with each wall's gap, and the cosine and sine of its bearing. `pushed` is the way that walls took.
    """
    for stretch in range(len(poses)):
        gap, heading = max(poses[stretch, GAP], 0.0), poses[stretch, HEADING]
        left, right = max(poses[stretch, LEFT_GAP], 0.0), max(poses[stretch, RIGHT_GAP], 0.0)
        for tick in range(edges[stretch], edges[stretch + 1]):
            cos, sin, view = math.cos(heading), math.sin(heading), views[tick]
            view[0, 0], view[0, 1], view[0, 2] = gap, cos, -sin
            view[1, 0], view[1, 1], view[1, 2] = left, sin, cos
            view[2, 0], view[2, 1], view[2, 2] = right, -sin, -cos
            ahead, turn = moves[tick, 0], moves[tick, 1]
            nearer, leftward = ahead * (cos - sin * turn / 2), ahead * (sin + cos * turn / 2)
            got_nearer, got_left = min(nearer, gap), max(-right, min(leftward, left))
            pushed[tick] = nearer - got_nearer + abs(leftward - got_left)
            if pushed[tick] > 0 and not slides:
                free = min(got_nearer / nearer if nearer else 1.0, got_left / leftward if leftward else 1.0)
                got_nearer, got_left, turn = free * nearer, free * leftward, free * turn + (1 - free) * moves[tick, 2]
            gap, left, right, heading = gap - got_nearer, left - got_left, right + got_left, heading + turn


@kernel()
def respond(views: Floats, sensors: Floats, beam_mm: float, spread: float, out: Floats) -> None:
    """The formula of a `Ring`, for a gain of 1. `sensors` has the cosine and sine of each one's bearing, and one
    over its reach and its knee."""
    for tick in range(len(views)):
        for k in range(len(sensors)):
            most = 0.0
            for wall in range(WALLS):
                facing = views[tick, wall, 1] * sensors[k, 0] + views[tick, wall, 2] * sensors[k, 1]
                gap = views[tick, wall, 0] + (beam_mm + spread * views[tick, wall, 0]) * (1 - facing)
                if facing > 0 and gap * sensors[k, 2] < 1:
                    most = max(most, facing * ((1 - gap * sensors[k, 2]) / (1 + gap * sensors[k, 3])) ** 2)
            out[tick, k] = most

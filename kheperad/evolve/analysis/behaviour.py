"""Says in plain words how a robot drove, from its path alone. It holds for any task and any controller."""

import itertools
from collections import Counter
from collections.abc import Iterable

import numpy as np

from kheperad.api import Episode

MOSTLY = 0.85
"""Of the cycles."""
RULE = (
    "The first rule that fits names a trial. Stands still: its wheels average under 5% of top speed, and it stays "
    "within its own width. Pushes a wall: it touches one for over half the time. Spins or shuffles on the spot: it "
    "stays within its own width. Drives to a place and stays: in the last third it keeps within two widths, and "
    "within a quarter of its whole range. Follows the line: its body is over a line for 85% of the time. Circles: it "
    "turns a whole round, at a steady rate. Close to walls: it is within 1.25 widths of one for 85% of the time. "
    "Roams: any other."
)


def _range_mm(places: np.ndarray) -> float:
    return float(np.hypot(*np.ptp(places, axis=0)))


def _over_a_line(episode: Episode) -> float:
    places, over = episode.pose[:, :2], np.zeros(len(episode.pose), bool)
    for line in episode.arena.lines:
        for start, end in itertools.pairwise(np.array(line.points_mm)):
            along = ((places - start) @ (end - start) / max(1e-9, np.sum((end - start) ** 2))).clip(0, 1)
            over |= np.hypot(*(places - start - along[:, None] * (end - start)).T) < episode.robot.diameter_mm / 2
    return float(over.mean())


def name_of(episode: Episode) -> str:
    width_mm, places = episode.robot.diameter_mm, episode.pose[:, :2]
    whole_mm, turns = _range_mm(places), np.diff(np.unwrap(episode.pose[:, 2]))
    if whole_mm < width_mm and abs(episode.wheels).mean() < 0.05 * episode.top_speed_mm_s:
        return "stands still"
    if episode.touching.mean() > 0.5:
        return "pushes a wall"
    if whole_mm < width_mm:
        return "spins or shuffles on the spot"
    if _range_mm(places[len(places) * 2 // 3 :]) < min(2 * width_mm, whole_mm / 4):
        return "drives to a place and stays"
    backwards = " backwards" if episode.speeds.mean() < 0 else ""
    if _over_a_line(episode) >= MOSTLY:
        return f"follows the line{backwards}"
    if abs(turns.sum()) > 2 * np.pi and turns.std() < abs(turns.mean()) / 2:
        return f"circles{backwards}"
    if np.mean(episode.gap_mm < 1.25 * width_mm) >= MOSTLY:
        return f"drives{backwards} close to walls or obstacles"
    return f"roams{backwards} and {'bumps into' if episode.touching.any() else 'avoids'} walls"


def names_of(episodes: Iterable[Episode]) -> list[tuple[str, int]]:
    """With how many trials have each, the most first."""
    return Counter(map(name_of, episodes)).most_common()

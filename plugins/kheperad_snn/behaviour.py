"""Which of the paper's four behaviours a controller shows, judged from its paths."""

from collections.abc import Mapping

import numpy as np

from kheperad.api import Behaviours, Episode

WINDOW_S = 0.5
STRAIGHT_DEG_S = 7
RESTING_MM_S = 5
NEAR_WALL_MM = 70

RULE = (
    "An individual is good if it covers at least 10% of the floor in an epoch, is stuck for under 5% of the time "
    "and collides less than twice a minute. The first rule that fits then names it. Wall-following: its body is "
    f"within {NEAR_WALL_MM} mm of a wall for 85% of the time. Big turn, small turn: it drives straight, that is, turns "
    f"by less than {STRAIGHT_DEG_S} degrees a second over half a second, for under 40% of the time that it "
    "moves. Straight, turn around: its median turn of over 30 degrees between two straight stretches is 135 degrees "
    "or more. Straight, turn away: any other."
)


class OfThePaper(Behaviours):
    rule = RULE

    def name(self, episodes: Episode, measures: Mapping[str, float]) -> str | None:
        period_s = episodes.period_s
        window = max(1, round(WINDOW_S / period_s))
        good = (
            measures["area_covered"] >= 0.1 and measures["time_stuck"] < 0.05 and measures["collisions_per_minute"] < 2
        )
        if not good or episodes.running.shape[1] <= window:
            return None
        if np.mean(episodes.gap_mm < NEAR_WALL_MM) >= 0.85:
            return "Wall-following"
        heading = np.degrees(np.unwrap(episodes.pose[..., 2], axis=1))
        straight = np.abs(heading[:, window:] - heading[:, :-window]) < STRAIGHT_DEG_S * window * period_s
        driven_mm = np.linalg.norm(episodes.pose[:, window:, :2] - episodes.pose[:, :-window, :2], axis=-1)
        resting = straight & (driven_mm < RESTING_MM_S * window * period_s)
        straight &= ~resting
        if straight.sum() < 0.4 * (~resting).sum():
            return "Big turn, small turn"
        turns = np.concatenate(
            [np.abs(np.diff(one[:-window][flags])) for one, flags in zip(heading, straight, strict=True)]
        )
        turns = turns[turns > 30]
        return "Straight, turn around" if len(turns) and np.median(turns) >= 135 else "Straight, turn away"

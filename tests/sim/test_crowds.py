"""Among many walls the simulator takes short cuts, which must change nothing."""

import numpy as np
import pytest
from msgspec.structs import replace

from kheperad.api import Post, Source, Task
from kheperad.evolve import load_experiment, rollout
from kheperad.sim import scenes

SPOTS = np.random.default_rng(4).uniform(60, 940, (30, 2)).tolist()
CLUTTER = {
    "width_mm": 1000,
    "height_mm": 1000,
    "posts": [{"centre_mm": spot, "radius_mm": 10 + k} for k, spot in enumerate(SPOTS[:12])],
    "boxes": [{"centre_mm": spot, "size_mm": [30, 90]} for spot in SPOTS[12:24]],
    "walls": [{"start_mm": SPOTS[k], "end_mm": SPOTS[k + 1]} for k in (24, 26)],
}
THICKET = {"posts": [{"centre_mm": [200 + 9 * k, 300], "radius_mm": 4} for k in range(14)]}


class Shuffled(Task):
    def scene(self, arena, random):
        spots = random.uniform(50, 450, (random.integers(1, 20), 2)).tolist()
        return replace(arena, posts=tuple(Post(tuple(spot), 12) for spot in spots))

    def fitness(self, episodes):
        return episodes.pixels.mean(axis=(1, 2)) + episodes.proximity.mean(axis=(1, 2))


def driven(changes, task):
    experiment = load_experiment("laplace-explicit", changes={"trial": {"seconds": 15}} | changes)
    trials = rollout(Source("braitenberg"), experiment, trials=19, task=task)
    return [trials.pixels, trials.proximity, trials.pose, trials.gap_mm]


@pytest.mark.parametrize(
    ("changes", "task"),
    [
        ({"arena": CLUTTER}, None),
        ({"arena": CLUTTER, "physics": {"slides": True}, "trial": {"period_s": 1.0, "seconds": 60}}, None),
        ({"arena": CLUTTER, "physics": {"infrared": "khepera2"}, "robot": {"camera": "k213"}}, None),
        ({"arena": THICKET}, None),
        ({}, Shuffled),
    ],
)
def test_every_reading_and_pose_is_as_if_each_wall_were_tried(monkeypatch, changes, task):
    quick = driven(changes, task)
    monkeypatch.setattr(scenes, "MANY_SEGMENTS", 10**6)
    for ours, plain in zip(quick, driven(changes, task), strict=True):
        assert (ours == plain).all() and ours.std() > 0

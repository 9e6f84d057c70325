"""Each example does what its name says."""

import numpy as np
import pytest

from kheperad.api import Source, registry
from kheperad.evolve import assess
from kheperad.evolve.experiment import conditions_for
from kheperad.evolve.scoring.rollouts import unseen_trials
from kheperad_kv import check, parse
from tests.rig import ROOT

EXAMPLES = ROOT / "examples/kv"


def example(name):
    return registry.read_source(EXAMPLES / f"{name}.net")


def paths(name, arena=None, watch=None):
    conditions = conditions_for(example(name), arena and EXAMPLES / f"{arena}.toml")
    episodes = next(unseen_trials(example(name), conditions, conditions.checked_task(), 32, watch=watch)).episodes
    return np.dstack([episodes.pose, episodes.gap_mm])


def lamp_distance_and_speed(name):
    """For the trials that begin within sight of the lamp."""
    xy = paths(name, "lamp")[:, :, :2]
    xy = xy[np.linalg.norm(xy[:, 0] - 600, axis=1) < 500]
    return np.linalg.norm(xy - 600, axis=2), np.linalg.norm(np.diff(xy, axis=1), axis=2) * 10


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.net")), ids=lambda file: file.name)
def test_no_example_has_a_slip(file):
    assert check.slips(parse.read(registry.read_source(file))) == []


@pytest.mark.parametrize("name", ["avoid", "two-state"])
def test_it_roams_without_colliding(name):
    result = assess(example(name), trials=32)
    assert result.collisions_per_minute < 0.2 and result.area_covered > 0.25


def test_fear_flees_the_lamp():
    distance, _ = lamp_distance_and_speed("fear")
    assert np.median(distance[:, -1]) > 570 and np.median(distance.min(1) / distance[:, 0]) > 0.8


def test_aggression_charges_the_lamp():
    distance, speed = lamp_distance_and_speed("aggression")
    assert np.median(distance.min(1)) < 30 and np.median(speed[distance[:, 1:] < 60]) > 100


def test_love_comes_to_rest_near_the_lamp():
    distance, speed = lamp_distance_and_speed("love")
    assert 50 < np.median(distance[:, -1]) < 250 and np.median(speed[:, -20:]) < 3


def test_the_wall_follower_keeps_close_to_the_wall_and_goes_round():
    later = paths("wall")[:, 150:]
    assert np.mean((later[:, :, 3] > 0.01) & (later[:, :, 3] < 40)) > 0.9
    assert np.linalg.norm(np.diff(later[:, :, :2], axis=1), axis=2).sum(1).min() > 500


def test_the_two_states_exclude_each_other_and_need_the_clamp():
    states = []
    paths("two-state", watch=lambda nets: states.append(tuple(nets[0].telemetry()["activations"][2])))
    assert set(states[1:]) == {(1, 0), (0, 1)}
    unclamped = Source("x", example("two-state").data.replace(b"C 2,0 1\n", b""))
    assert assess(unclamped, trials=32).area_covered < 0.1


def test_the_stripe_tracker_drives_to_the_stripe():
    assert np.median(np.linalg.norm(paths("stripe", "stripe")[:, -1, :2] - (472, 300), axis=1)) < 30


def test_the_line_follower_keeps_to_the_tape_round_its_bends():
    xy = paths("line", "line")[:, :, :2]
    x, y = np.moveaxis(abs(xy - (300, 250)), -1, 0)
    off_mm = np.max([x - 200, y - 150, (x + y - 250) / np.sqrt(2)], axis=0)
    angle = np.unwrap(np.arctan2(xy[..., 1] - 250, xy[..., 0] - 300), axis=1)
    assert abs(off_mm).max() < 20 and (angle[:, -1] - angle[:, 0]).min() > 2 * np.pi

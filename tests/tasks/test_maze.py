"""The maze's sensors against plain geometry, its rules, and its champion through the daemon."""

import cmath
import itertools
import math

import numpy as np
import pytest

from benchmarks.classic import through_daemon
from kheperad.api import KheperaError, Source
from kheperad.api.registry import read_source
from kheperad.evolve import Judge, load_experiment, rollout
from kheperad.tasks.classic.maze import WALLS_MM
from tests.rig import ROOT
from tests.tasks.test_classic import Judged

CHAMPION = ROOT / "examples/classic/maze.bin"
RIM = itertools.pairwise([(0, 0), (1000, 0), (1000, 1000), (0, 1000), (0, 0)])
WALLS = [(complex(*start), complex(*end)) for start, end in (*WALLS_MM, *RIM)]


def ranger(place, heading):
    """Turned so that the ray runs along the real axis from 0."""
    turned = [[(end - place) * cmath.rect(1, -heading) for end in wall] for wall in WALLS]
    crossings = [a.real + (b - a).real * a.imag / (a - b).imag for a, b in turned if a.imag * b.imag < 0]
    return 1 - min([200, *(distance for distance in crossings if distance > 0)]) / 200


def bumper(place, heading):
    nearest = [a + (b - a) * min(1, max(0, ((place - a) / (b - a)).real)) - place for a, b in WALLS]
    return any(abs(to) < 15.5 and abs(cmath.phase(to * cmath.rect(1, -heading))) < math.radians(46) for to in nearest)


def test_rangers_and_bumpers_read_what_geometry_says_and_no_wall_is_crossed():
    anywhere = {"x_mm": [0, 1000], "y_mm": [0, 1000], "heading_deg": [0, 360]}
    experiment = load_experiment("maze", changes={"arena": {"start": anywhere}, "trial": {"seconds": 3}})
    ahead = np.zeros(66)
    ahead[[48, 57]] = 1, 1.2  # the wheels' biases
    trials = rollout(Source("ahead", experiment.genome_file(ahead)), experiment, 60)
    poses = trials.pose[:, :-1][trials.running[:, 1:]].tolist()  # a row's readings come before its move
    rangers, bumpers = (array[:, 1:][trials.running[:, 1:]] for array in (trials.rangers, trials.bumpers))
    turns = math.pi / 4, 0, -math.pi / 4
    expected = [[ranger(complex(x, y), heading + turn) for turn in turns] for x, y, heading in poses]
    assert np.mean(abs(rangers - expected) < 1e-3) > 0.999 and 0.2 < np.mean(rangers > 0) < 0.95
    expected = [[bumper(complex(x, y), heading + turn) for turn in turns[::2]] for x, y, heading in poses]
    assert np.array_equal(bumpers, expected) and set(map(tuple, expected)) >= {(1, 0), (0, 1)}
    assert trials.gap_mm.min() > -0.5


def test_fitness_is_minus_the_last_distance_and_the_goal_ends_the_episode():
    missed = Judged("maze", pose=[(150, 849, 0), (450, 500, 0)])
    assert (missed.fitness, missed.success) == (-500, False)
    reached = Judged("maze", pose=[(150, 851, 0), (450, 500, 0)])
    assert (reached.fitness, reached.success) == (-49, True)


def test_a_touch_ends_the_episode_only_on_request():
    rows = {"pose": [(150, 200, 0), (150, 900, 0)], "touching": [True, False]}
    assert Judged("maze", **rows).success
    assert Judged("maze", options={"touch_ends": True}, **rows).fitness == -700


def test_a_maze_needs_a_goal():
    with pytest.raises(KheperaError, match="must be a disc"):
        rollout(CHAMPION, load_experiment("maze", changes={"arena": {"patches": []}}), 1)


def test_the_network_has_66_numbers_and_the_spiking_one_gets_the_same_inputs():
    assert Judge(load_experiment("maze")).genes == 66
    judge = Judge(spiking := load_experiment("maze", changes={"controller": {"plugin": "snn"}}), jobs=1)
    assert spiking.encoding().needs.order == load_experiment("maze").encoding().needs.order
    assert np.ptp(judge.score(np.random.default_rng(0).integers(2, size=(32, judge.bits)))) > 100


def test_the_shipped_champion_reaches_the_goal_and_does_so_through_the_daemon(rig):
    assert rollout(CHAMPION, load_experiment("maze"), 1).success.all()
    assert all(through_daemon(rig, "maze", read_source(CHAMPION), [0]))

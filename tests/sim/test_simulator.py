"""The batch simulator against plain stepping, and against the daemon with the virtual robot."""

import numpy as np
import pytest

from benchmarks.agreement import compare
from kheperad import registry
from kheperad.api import Source
from kheperad.evolve import assess, load_experiment
from kheperad.evolve.unseen import conditions_for, unseen_trials
from kheperad.fitness import explicit
from kheperad.sim.conditions import Conditions
from kheperad.sim.robots import unplaced
from kheperad.sim.simulator import Epochs, Simulator
from kheperad.sim.trials import SPEEDS
from tests.rig import ROOT

BRAITENBERG = Source("braitenberg")


def test_the_fused_loop_equals_stepping_from_python():
    fused, stepped = (next(unseen_trials(BRAITENBERG, Conditions(), 20, watch=w)) for w in (None, lambda _: None))
    assert fused.paths == pytest.approx(stepped.paths) and fused.fitness == pytest.approx(stepped.fitness)


def test_fitness_collisions_and_stuck_cycles_are_what_a_plain_count_gives():
    simulator = Simulator(Conditions(), registry.build(BRAITENBERG, Conditions().described_robot(), 0).needs, [None])
    epochs, total = Epochs(simulator, unplaced(np.arange(5, dtype=np.uint32)), 5), np.zeros(5)
    for wheels in ([(80, 80)] * 100 + [(-80, -80)] * 3) * 2:
        epochs.steer([wheels] * 5)
        total += [explicit(*np.clip(speeds / 80, -1, 1)) for speeds in epochs.ledger(SPEEDS, 2)]
    outcomes = epochs.outcomes()
    assert outcomes.fitness == pytest.approx(total / 206)
    assert (outcomes.collisions >= 2).all() and (outcomes.stuck_cycles > 100).all()


def test_a_trial_does_not_depend_on_those_beside_it():
    source = registry.read_source(ROOT / "examples/vision.bin")
    few, many = (next(unseen_trials(source, conditions_for(source), count)).fitness for count in (3, 40))
    assert few.tolist() == many[:3].tolist() and len(set(many)) > 30


def test_blinding_harms_only_a_controller_that_sees():
    for name, loss in (("vision", pytest.approx(0.5, abs=0.4)), ("proximity", 0)):
        source = registry.read_source(ROOT / f"examples/{name}.bin")
        assert assess(source).fitness - assess(source, blind=True).fitness == loss


@pytest.mark.parametrize("name", ["proximity", "vision", "random"])
def test_the_daemon_and_the_simulator_agree(rig, name):
    bits = Source("random", b"10111000000001010100010011001011010001011110100100111101")
    source = bits if name == "random" else registry.read_source(ROOT / f"examples/{name}.bin")
    (agreement,) = compare(rig, [source], epochs=12)
    assert abs(agreement.daemon - agreement.simulator) < 4 * agreement.standard_error + 0.002


def test_a_users_arena_is_what_is_simulated():
    experiment = load_experiment(file=ROOT / "examples/experiment.toml")
    x, y = next(unseen_trials(BRAITENBERG, experiment, 64)).paths[:, :, :2].reshape(-1, 2).T
    assert x.max() > 600 and np.hypot(x - 530, y - 400).min() > 60

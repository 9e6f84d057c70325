"""The batch simulator against plain stepping, and against the daemon with the virtual robot."""

import numpy as np
import pytest

from benchmarks.agreement import compare
from kheperad.api import KheperaError, Needs, Source, registry
from kheperad.batch import Batch, BatchController, blocks
from kheperad.evolve import assess, load_experiment
from kheperad.evolve.scoring.unseen import conditions_for, unseen_trials
from kheperad.sim.conditions import Conditions, Hardware
from kheperad.sim.robots import unplaced
from kheperad.sim.simulator import Epochs, Simulator
from kheperad.sim.trials import SPEEDS, follow
from kheperad.tasks.episode import explicit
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


def test_blinding_harms_a_controller_that_sees_and_is_refused_for_any_other():
    source = registry.read_source(ROOT / "examples/vision.bin")
    assert assess(source).fitness - assess(source, blind=True).fitness == pytest.approx(0.5, abs=0.4)
    with pytest.raises(KheperaError, match="uses no camera"):
        assess(BRAITENBERG, blind=True)


class Steady(BatchController):
    def __init__(self, needs, speed=80.0):
        self.speed = speed
        super().__init__(needs, 0)

    def batch(self, seeds):
        return Batch(follow, np.zeros(0, np.float32), blocks(np.full((2, len(seeds)), self.speed)))


def run_compiled(needs, speed=80.0):
    simulator = Simulator(Conditions(Hardware(camera="k213")), needs, [np.random.default_rng(0)])
    seeds = np.arange(3, dtype=np.uint32)
    Epochs(simulator, unplaced(seeds), 3).run(Steady(Needs(), speed).batch(seeds), 5)


@pytest.mark.parametrize(
    ("needs", "named"),
    [
        (Needs(("proximity", "ambient")), "ambient"),
        (Needs(("pixels",), (0, 1), camera_every=3), "camera_every=3"),
        (Needs(("proximity",), motors=False), "motors=False"),
    ],
)
def test_the_compiled_loop_refuses_what_it_cannot_do(needs, named):
    with pytest.raises(KheperaError, match=named):
        run_compiled(needs)


def test_a_compiled_controller_is_not_built_for_inputs_that_it_would_not_get():
    with pytest.raises(KheperaError, match="ambient"):
        Steady(Needs(("ambient",)))


@pytest.mark.parametrize("speed", [np.nan, np.inf, -np.inf])
def test_a_speed_that_is_no_number_is_never_scored(speed):
    run_compiled(Needs(("proximity",)), 1e30)
    with pytest.raises(KheperaError, match="finite speeds"):
        run_compiled(Needs(("proximity",)), speed)


@pytest.mark.parametrize("name", ["proximity", "vision", "random"])
def test_the_daemon_and_the_simulator_agree(rig, name):
    bits = Source("random", b"10111000000001010100010011001011010001011110100100111101")
    source = bits if name == "random" else registry.read_source(ROOT / f"examples/{name}.bin")
    (agreement,) = compare(rig, [source], epochs=12, **({} if name == "vision" else {"arenas": 1}))
    assert abs(agreement.daemon - agreement.simulator) < 4 * agreement.standard_error + 0.002


def test_a_users_arena_is_what_is_simulated():
    experiment = load_experiment(file=ROOT / "examples/experiment.toml")
    x, y = next(unseen_trials(BRAITENBERG, experiment, 64)).paths[:, :, :2].reshape(-1, 2).T
    assert x.max() > 600 and np.hypot(x - 530, y - 400).min() > 60

"""The batch simulator against plain stepping, and against the daemon with the virtual robot."""

import numpy as np
import pytest

from benchmarks.agreement import compare
from kheperad.api import KheperaError, Needs, Source, registry
from kheperad.batch import Batch, BatchController, blocks
from kheperad.evolve import assess, load_experiment, rollout
from kheperad.evolve.scoring.rollouts import unseen_trials
from kheperad.sim import cycles
from kheperad.sim.cycles import follow
from kheperad.sim.simulator import Episodes, Simulator, unplaced
from kheperad.tasks.conditions import Conditions
from kheperad.tasks.episode import explicit
from tests.rig import ROOT

BRAITENBERG = Source("braitenberg")


def begin(count, needs=Needs(("proximity",)), recorded_cycles=0):  # noqa: B008
    simulator = Simulator(Conditions(), needs, Conditions().checked_task())
    return Episodes(simulator, simulator.scenes([]), unplaced(np.arange(count, dtype=np.uint32)), 0, recorded_cycles)


def test_the_fused_loop_equals_stepping_from_python():
    trials = BRAITENBERG, Conditions(), Conditions().checked_task(), 20
    fused, stepped = (next(unseen_trials(*trials, watch=watch)) for watch in (None, lambda _: None))
    assert (fused.episodes.pose == stepped.episodes.pose).all() and (fused.fitness == stepped.fitness).all()


def test_fitness_collisions_and_stuck_cycles_are_what_a_plain_count_gives():
    episodes = begin(5, recorded_cycles=206)
    for wheels in ([(80, 80)] * 100 + [(-80, -80)] * 3) * 2:
        episodes.steer([wheels] * 5)
    totals = [sum(explicit(*np.clip(row / 80, -1, 1)) for row in speeds) for speeds in episodes.so_far().speeds]
    assert episodes.sums[0, :5] == pytest.approx(totals)
    assert (episodes.row(cycles.COLLISIONS) >= 2).all() and (episodes.row(cycles.STUCK) > 100).all()


def test_a_trial_does_not_depend_on_those_beside_it():
    few, many = (rollout(ROOT / "examples/vision.bin", trials=count).fitness for count in (3, 40))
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
    begin(3, needs).run(Steady(Needs(), speed).batch(range(3)), 5)


@pytest.mark.parametrize("speed", [np.nan, np.inf, -np.inf])
def test_a_speed_that_is_no_number_is_never_scored(speed):
    run_compiled(Needs(("proximity",)), 1e30)
    with pytest.raises(KheperaError, match="finite speeds"):
        run_compiled(Needs(("proximity",)), speed)


@pytest.mark.system
@pytest.mark.parametrize("name", ["proximity", "vision", "random"])
def test_the_daemon_and_the_simulator_agree(rig, name):
    bits = Source("random", b"10111000000001010100010011001011010001011110100100111101")
    source = bits if name == "random" else registry.read_source(ROOT / f"examples/{name}.bin")
    (agreement,) = compare(rig, [source], epochs=12, **({} if name == "vision" else {"arenas": 1}))
    assert abs(agreement.daemon - agreement.simulator) < 4 * agreement.standard_error + 0.002


def test_a_users_arena_is_what_is_simulated():
    experiment = load_experiment(file=ROOT / "examples/experiment.toml")
    x, y = rollout(BRAITENBERG, experiment, 64).pose[:, :, :2].reshape(-1, 2).T
    assert x.max() > 600 and np.hypot(x - 530, y - 400).min() > 60

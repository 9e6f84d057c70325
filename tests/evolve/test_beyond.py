"""What goes beyond the paper: other searches, varied training, the saver, and outside optimisers."""

import sys

import numpy as np
import pytest

from kheperad.api.errors import KheperaError
from kheperad.api.registry import read_source
from kheperad.evolve import Judge, assess, evolve, load_experiment, resume
from kheperad.evolve.experiment import conditions_for
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.evolve.scoring.in_simulation import SimulatedScorer
from kheperad.evolve.scoring.rounds import Round
from tests.rig import ROOT, scripted

STRAIGHT = "10000000011000 10000000000000 10000000010010 10000000000000".replace(" ", "")


@pytest.mark.parametrize(
    ("preset", "search"), [("raw-robust", {}), ("laplace-robust", {}), ("proximity-explicit", {"saver": True})]
)
def test_one_seed_gives_one_result_however_the_run_is_cut_up(tmp_path, preset, search):
    def experiment(generations):
        small = {"generations": generations, "population": 12, "finalists": 4, "retest_epochs": 4}
        return load_experiment(preset, changes={"search": search | small, "trial": {"epochs": 3}})

    evolve(experiment(6), tmp_path / "whole", 3, jobs=1)
    evolve(experiment(6), tmp_path / "cut", 3, jobs=2)
    journal = tmp_path / "cut/results.jsonl"
    journal.write_bytes(journal.read_bytes()[: journal.stat().st_size // 2])
    resume(tmp_path / "cut")
    for name in ("results.jsonl", "generations.csv", "best.bin"):
        assert (tmp_path / "cut" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_the_saver_cuts_hopeless_epochs_short_and_gives_contenders_another(tmp_path):
    plain, saving = (
        evolve(
            load_experiment("proximity-explicit", changes={"search": {"finalists": 1, "saver": on}}),
            tmp_path / str(on),
            1,
        )
        for on in (False, True)
    )
    results = list(RunDirectory(tmp_path / "True").results())
    short = [result for result in results if result.robot_s < 6]
    assert saving.robot_s < plain.robot_s / 2 and short and max(result.fitness for result in short) <= 0.52
    assert {result.heat for result in results} == {0, 1}


def test_the_daemon_and_the_simulator_give_up_alike(rig):
    _, daemon = rig.pair(
        "--lockstep", "--set", "physics.speed_noise=0", "--set", "physics.lag_s=0", "--pose", "250,300,0"
    )
    client = daemon.client()
    (epoch,) = client.evaluate(scripted(left=80, right=80), 1, give_up_below=0.51).epochs
    assert (epoch.given_up, epoch.cycles) == (True, 60) and epoch.fitness == pytest.approx(
        0.5 + 0.5 * 17.8 / 300, abs=0.003
    )
    experiment = load_experiment("proximity-explicit")
    scorer, found = SimulatedScorer(experiment, 1, experiment.checked_task()), {}
    for bar in (None, 0.51):
        genomes = np.array([list(map(int, STRAIGHT))] * 16, np.uint8)
        scorer.score(Round(1, "search", 1, 30, give_up_below=bar), genomes, range(16), found.setdefault(bar, []).extend)
    assert all(result.robot_s < 31 for result in found[0.51])
    assert [result.fitness for result in found[0.51]] == pytest.approx([r.fitness for r in found[None]], abs=0.03)


def test_varied_training_changes_what_a_camera_sees_and_shared_luck_is_the_same_for_all():
    genome = [1] * 22 + [0] * 22 + [1] * 9 + [0] * 35  # both wheels go forward, by what it sees

    def scores(**variation):
        return tuple(Judge(load_experiment("laplace-explicit", changes={"variation": variation})).score([genome] * 8))

    variations = {}, {"stripe_sets": 9}, {"black": [0, 0.5]}, {"white": [0.5, 1]}, {"noise": [0, 30]}
    assert len({scores(**variation) for variation in variations}) == 5
    assert len(set(scores())) > 4 and len(set(scores(shared=True, stripe_sets=9))) == 1


def test_the_shipped_vision_genome_really_sees():
    seeing, blind = (assess(read_source(ROOT / "examples/vision.bin"), blind=blind) for blind in (False, True))
    assert seeing.fitness > 0.84 and seeing.collisions_per_minute <= 0.5 and blind.fitness < seeing.fitness - 0.1


def test_the_shipped_k213_genome_sees_in_good_and_poor_light():
    source, collisions = read_source(ROOT / "examples/k213.bin"), []
    for black, white in ((0, 1), (0.25, 0.65)):
        conditions = conditions_for(source, changes={"physics": {"black": black, "white": white, "slides": True}})
        seeing, blind = (assess(source, conditions, blind=blind) for blind in (False, True))
        assert seeing.fitness > 0.84 and blind.fitness < seeing.fitness - 0.1
        collisions.append(seeing.collisions_per_minute)
    assert np.mean(collisions) <= 1


@pytest.mark.parametrize(("preset", "ticks"), [("k213-robust", 2), ("k213-raw-robust", 1), ("epuck-robust", 2)])
def test_a_preset_for_a_real_camera_fits_the_line_and_trains_at_its_frame_rate(preset, ticks):
    experiment = load_experiment(preset)
    assert experiment.robot.timing(experiment.encoding().needs, experiment.described_robot())[1] == ticks


@pytest.mark.system
def test_the_ask_tell_example_learns_to_avoid_walls(rig):
    assert "robot time" in rig.run(sys.executable, ROOT / "examples/ask_tell.py", 150).stdout
    assert rig.json("khepera-evolve", "test", "cma.bin")["fitness"] > 0.8


def test_a_judge_scores_on_a_robot_and_refuses_what_is_no_genome(rig):
    _, daemon = rig.pair("--lockstep")
    judge = Judge(load_experiment("proximity-explicit", changes={"trial": {"seconds": 1}}), sockets=[daemon.socket])
    assert judge.score(np.zeros((2, judge.bits))) == pytest.approx(0.5, abs=0.02) and judge.robot_s >= 8
    for wrong in (np.zeros(55), np.full(56, 0.5)):
        with pytest.raises(KheperaError):
            judge.score(wrong)

"""What `rollout`, `Judge.evaluate` and `khepera-evolve test` tell of a controller."""

import numpy as np
import pytest

from kheperad.api.registry import read_source
from kheperad.evolve import Judge, load_experiment, rollout
from kheperad.evolve.analysis.baselines import baselines
from kheperad.evolve.analysis.lesions import lesions
from tests.rig import ROOT

CHAMPION = ROOT / "examples/proximity.bin"
SHORT = {"trial": {"seconds": 2}}


def test_a_rollouts_arrays_agree_with_each_other_and_with_its_spikes():
    experiment = load_experiment("proximity-explicit", changes={"trial": {"seconds": 10}})
    trials = rollout(CHAMPION, experiment, trials=3, seed=5, spikes=True)
    assert (trials.pose.shape, trials.ambient.shape, trials.touching.shape) == ((3, 100, 3), (3, 100, 8), (3, 100))
    driven_mm = np.linalg.norm(np.diff(trials.pose[..., :2], axis=1), axis=-1).sum(axis=1)
    assert driven_mm == pytest.approx(abs(trials.speeds.mean(axis=-1))[:, 1:].sum(axis=1) * 0.1, rel=0.05)
    counts = trials.spikes.sum(axis=2)[..., trials.neurons.index("n0") :].astype(int)
    assert trials.wheels == pytest.approx(8 * (counts[..., [0, 2]] - counts[..., [1, 3]]))
    assert (rollout(CHAMPION, experiment, trials=3, seed=5).pose == trials.pose).all()
    assert (rollout(CHAMPION, experiment, trials=3, seed=6).pose != trials.pose).any()


def test_a_judge_describes_where_each_ended_and_repeats_itself_only_for_one_seed():
    start = {"x_mm": [100, 100], "y_mm": [300, 300], "heading_deg": [0, 0]}
    tables = {"controller": {"plugin": "mlp", "hidden": 0}, "trial": {"seconds": 2, "reset": "none"}}
    judge = Judge(load_experiment(changes=tables | {"arena": {"start": start}}))
    genomes = np.zeros((2, judge.genes))
    genomes[1, [0, 9]] = 9  # both biases
    first, again, other = (judge.evaluate(genomes, seed=seed) for seed in (1, 1, 2))
    assert first.descriptors == pytest.approx(np.array([[100, 300], [257, 300]]), abs=6)
    assert (first.descriptors == again.descriptors).all() and first.fitness[1] == again.fitness[1] != other.fitness[1]


def test_the_baselines_score_what_their_wheels_imply_and_one_that_puzzles_the_task_is_left_out():
    start = {"x_mm": [250, 250], "y_mm": [300, 300]}
    tables = {"arena": {"start": start}, "trial": {"seconds": 5, "reset": "none"}}
    experiment, told = load_experiment(changes=tables), []
    scores = baselines(experiment, experiment.checked_task(), 8)
    assert scores["standing still"].fitness == 0.5 and scores["blind circle"].fitness == pytest.approx(0.75, abs=0.01)
    assert scores["Braitenberg"].fitness == pytest.approx(rollout("braitenberg", experiment, 8).fitness.mean())
    task = experiment.checked_task(task=lambda episode: 1 / episode.wheels.max())
    assert list(baselines(experiment, task, 2, say=told.append)) == ["blind circle", "Braitenberg"]
    assert "standing still" in told[0]


@pytest.mark.parametrize(
    ("plugin", "genes"),
    [("mlp", {3: 9, 18 + 1: 9, 21 + 1: 9}), ("ctrnn", {4: 9, 28 + 10: 9, 42 + 10: 9})],
)
def test_lesions_find_the_one_path_from_a_sensor_to_the_wheels(tmp_path, plugin, genes):
    """From ir2, which faces a wall, through h0 to both wheels."""
    start = {"x_mm": [460, 460], "y_mm": [300, 300], "heading_deg": [0, 0]}
    tables = {"controller": {"plugin": plugin, "hidden": 2}, "trial": {"seconds": 1, "reset": "none"}}
    judge = Judge(experiment := load_experiment(changes=tables | {"arena": {"start": start}}))
    judge.save([genes.get(gene, 0) for gene in range(judge.genes)], tmp_path / "one.bin")
    task = experiment.checked_task(task=lambda episode: episode.wheels[-1].mean())
    losses = {one.name: one.loss for one in lesions(read_source(tmp_path / "one.bin"), experiment, task, 2)}
    assert {name: loss for name, loss in losses.items() if loss} == {"ir2": 80, "h0": 80, "left": 40, "right": 40}
    assert len(losses) == 12 and list(losses.values()) == sorted(losses.values(), reverse=True)


def test_a_spiking_network_without_its_left_forward_neuron_never_drives_that_wheel_forward():
    experiment = load_experiment("proximity-explicit", changes=SHORT)
    task = experiment.checked_task(task=lambda episode: episode.wheels[:, 0].max())
    found = {one.name: one for one in lesions(read_source(CHAMPION), experiment, task, 2)}
    assert len(found) == 8 + 1 + 4 and (found["ir0"].kind, found["n0"].kind) == ("input", "neuron")
    assert found["n0"].fitness <= 0 < found["n0"].loss and found["n2"].fitness > 0


def test_the_command_prints_all_this_and_draws_the_scene(rig):
    words = "khepera-evolve", "test", "braitenberg", "--preset=light", "--trials=2", "--set=trial.seconds=2"
    told = rig.run(*words, "--lesion", "--plot").stdout
    assert all(part in told for part in ("success", "standing still", "blind circle", "input ir7", "names no neurons"))
    picture = (rig.folder / "paths.svg").read_text()
    assert picture.count("fill: #cccccc") == 2 * 3 and "#ffd700" in picture, "three posts each, and a lamp"
    assert ".svg, .png" in rig.run(*words, "--plot=paths.txt", ok=False).stderr

import csv
import json
import shutil
import subprocess

import numpy as np
import pytest

from kheperad.api import KheperaError, registry
from kheperad.cli.evolving.main import main
from kheperad.evolve import assess, evolve, load_experiment, resume
from kheperad.evolve.experiment import Search
from kheperad.evolve.search.genetic import breed
from tests.rig import ROOT, until

SMALL = {"search": {"population": 21, "generations": 4, "retest_epochs": 4}, "trial": {"seconds": 5}}


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def rows(folder):
    return list(csv.DictReader((folder / "generations.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    evolve(load_experiment("laplace-explicit", changes=SMALL), folder := tmp_path_factory.mktemp("run"), 7, jobs=1)
    return folder


def test_the_command_evolves_a_controller_that_avoids_walls(rig):
    summary = rig.json(
        "khepera-evolve", "run", "--preset", "proximity-explicit", "--out=run", "--seed=1", "--generations=40"
    )
    table = rows(rig.folder / "run")
    assert [row["generation"] for row in table] == [str(n) for n in range(1, 41)]
    assert float(table[-1]["mean"]) == summary["mean"] > float(table[0]["mean"]) + 0.05
    tested = rig.json("khepera-evolve", "test", "run/best.bin")
    assert tested["fitness"] == pytest.approx(summary["retest"], abs=0.05) and tested["fitness"] > 0.75
    results = [json.loads(line) for line in (rig.folder / "run/results.jsonl").read_text().splitlines()]
    assert sum(result["purpose"] == "search" and len(result["genome"].split()) == 7 for result in results) == 40 * 60


@pytest.mark.parametrize("preset", [name for name in registry.presets() if name != "maze"])
def test_every_preset_runs_and_its_champion_loads(tmp_path, preset):
    summary = evolve(load_experiment(preset, changes=SMALL), tmp_path, 1)
    assert 0 <= summary.mean <= summary.best <= 2
    assert 0 <= assess(registry.read_source(tmp_path / "best.bin"), trials=3).fitness <= 2


@pytest.mark.parametrize("jobs", [2, 3])
def test_one_seed_gives_one_result_whatever_the_jobs(tmp_path, whole, jobs):
    evolve(load_experiment("laplace-explicit", changes=SMALL), tmp_path, 7, jobs=jobs)
    assert files(tmp_path) == files(whole)


@pytest.mark.parametrize("kept", [0, 0.01, 0.3, 0.55, 0.9, 0.999, 1])
def test_a_run_cut_at_any_byte_resumes_to_the_same_result(tmp_path, whole, kept):
    shutil.copy(whole / "run.json", tmp_path)
    journal = (whole / "results.jsonl").read_bytes()
    (tmp_path / "results.jsonl").write_bytes(journal[: int(kept * len(journal))])
    resume(tmp_path)
    assert files(tmp_path) == files(whole)


def test_kill_9_loses_nothing(rig):
    words = "khepera-evolve", "run", "--preset", "raw", "--seed", "3", "--generations", "40", "--out"
    rig.run(*words, "whole")
    process, journal = rig.spawn(*words, "killed", stderr=subprocess.DEVNULL), rig.folder / "killed/results.jsonl"
    until(lambda: journal.exists() and journal.stat().st_size > 50_000, pause_s=0.001)
    process.kill()
    assert process.wait() == -9
    rig.run("khepera-evolve", "resume", "killed")
    assert files(rig.folder / "killed") == files(rig.folder / "whole")


def test_a_run_made_longer_equals_a_longer_run(tmp_path, whole):
    shutil.copytree(whole, tmp_path / "a")
    longer = resume(tmp_path / "a", generations=6)
    changes = SMALL | {"search": SMALL["search"] | {"generations": 6}}
    assert evolve(load_experiment("laplace-explicit", changes=changes), tmp_path / "b", 7) == longer
    assert rows(tmp_path / "a") == rows(tmp_path / "b") and resume(tmp_path / "a") == longer


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("results.jsonl", lambda data: data.replace(b'"individual":9,', b'"individual":8,', 1), "line 10: damaged"),
        ("results.jsonl", lambda data: b"".join(data.splitlines(True)[::2]), "line 2: damaged"),
        ("run.json", lambda data: data[:100], "run.json: damaged"),
        ("run.json", lambda data: data.replace(b'"seed": 7', b'"seed": 8'), "settings in run.json were changed"),
        ("run.json", lambda data: data.replace(b'"format": 2', b'"format": 3'), "has format 3"),
    ],
)
def test_damage_is_named_and_nothing_is_overwritten(tmp_path, whole, name, damage, message):
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    before = files(tmp_path)
    with pytest.raises(KheperaError, match=message):
        resume(tmp_path)
    assert files(tmp_path) == before


def test_an_occupied_directory_is_refused(tmp_path, whole):
    (tmp_path / "thesis.tex").touch()
    for folder, message in ((whole, "khepera-evolve resume"), (tmp_path, "not an empty directory")):
        before = files(folder)
        with pytest.raises(KheperaError, match=message):
            evolve(load_experiment("raw"), folder)
        assert files(folder) == before


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("laplace", {}, "unknown preset 'laplace'"),
        ("raw", {"search": {"mutaton": 0.1}}, "Did you mean 'search.mutation'"),
        ("raw", {"controller": {"treshold": 1}}, "Did you mean 'threshold'"),
        ("raw", {"search": {"parents": 61}}, "61 parents cannot be chosen"),
        ("raw", {"search": {"mutation": 5}}, "search.mutation"),
        ("raw", {"robot": {"camera": "none"}}, "needs a camera"),
        ("raw", {"robot": {"baud": 9600}}, "does not fit the line"),
        ("raw", {"arena": {"width_mm": 50}}, "no room"),
        ("raw", {"arena": {"posts": [{"centre_mm": [900, 5], "radius_mm": 5}]}}, "outside the 500 x 600"),
    ],
)
def test_an_impossible_experiment_is_refused_before_anything_is_written(tmp_path, preset, changes, message):
    with pytest.raises(KheperaError, match=message):
        evolve(load_experiment(preset, changes=changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_example_experiment_states_the_defaults():
    example = load_experiment(file=ROOT / "examples/experiment.toml")
    preset = load_experiment("proximity-explicit")
    assert (example.trial, example.physics) == (preset.trial, preset.physics)
    assert example.encoding().network == preset.encoding().network and example.arena.posts


def near_walls(left, right, proximity):
    return proximity * abs(left - right) / 2


def test_a_users_own_fitness_steers_evolution(tmp_path):
    experiment = load_experiment("proximity-explicit", changes={"search": {"generations": 15}})
    evolve(experiment, tmp_path, 1, fitness=near_walls)
    assert float(rows(tmp_path)[-1]["mean"]) > 1.5 * float(rows(tmp_path)[0]["mean"])
    with pytest.raises(KheperaError, match="near_walls"):
        resume(tmp_path)


def test_breeding_keeps_the_best_and_draws_on_the_parents_at_the_stated_rates():
    ranking = np.ones((4000, 100), np.uint8)
    ranking[:500] = 0
    random = np.random.default_rng(0)
    children = breed(ranking, Search(population=4000, parents=500), random)
    assert children.shape == ranking.shape and not children[0].any()
    assert children[1:].mean() == pytest.approx(0.05, abs=0.002)
    switches = np.abs(np.diff(breed(ranking, Search(population=4000, mutation=0), random).astype(int))).sum(1)
    assert switches.max() == 1 and switches.mean() == pytest.approx(0.1 / 2, abs=0.015)  # half the pairs are alike


@pytest.mark.parametrize(
    "words",
    [
        "test braitenberg --set controller.threshold=900",
        "test braitenberg --set search.population=9",
        "test braitenberg --set variation.shared=true",
        "test braitenberg --set trial.epochs=9",
        "test braitenberg --blind",
        "run --preset raw --out out --set search.sigma=0.1",
        "run --preset raw-robust --out out --generations 1 --set search.mutation=0.1",
        "run --preset proximity-explicit --out out --set variation.stripe_sets=9",
        "run --preset raw --out out --socket none.sock --set search.collision_penalty=1",
        "sweep --preset raw --out out --seeds 1 --grid search.sigma=0.1,0.2",
        "table1 --seeds 1 --set search.sigma=0.1",
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["khepera-evolve", *words.split()])
    with pytest.raises(SystemExit, match="1"):
        main()
    assert "would change nothing" in capsys.readouterr().err and not (tmp_path / "out").exists()

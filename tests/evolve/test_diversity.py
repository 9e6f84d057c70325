"""Novelty search and MAP-Elites, and what long runs store."""

import csv
import itertools
import shutil
import sys

import cmaes
import numpy as np
import pytest

from kheperad.api import KheperaError, Task, registry
from kheperad.evolve import Elites, Judge, Progress, evolve, load_experiment, report, resume, rollout
from kheperad.evolve.runs import run
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.evolve.search.cma import _sample
from kheperad.evolve.sweeps.cells import cells_of, sweep
from kheperad.evolve.sweeps.pools import local_pool
from tests.evolve.test_runs import files, rows
from tests.rig import ROOT

pytestmark = pytest.mark.system

SEARCHES = ["novelty", "map-elites", "cma"]


def small(algorithm, preset="maze", seconds=5, **search):
    search = {"algorithm": algorithm, "population": 24, "generations": 6, "finalists": 4, "retest_epochs": 1} | search
    return load_experiment(preset, changes={"search": search, "trial": {"seconds": seconds, "epochs": 1}})


class Killed(Progress):
    def __init__(self, after=None):
        self.after, self.notes = after, []

    def generation(self, generation):
        if generation.generation == self.after:
            raise KeyboardInterrupt

    def note(self, text):
        self.notes.append(text)


def unfinished(experiment, folder, after=4):
    with pytest.raises(KeyboardInterrupt):
        evolve(experiment, folder, 1, progress=Killed(after))
    return folder


@pytest.fixture
def short_journal(monkeypatch):
    monkeypatch.setattr(run, "JOURNAL_BYTES", 1)


@pytest.fixture
def no_pyribs(monkeypatch):
    def remove():
        monkeypatch.setitem(sys.modules, "ribs", None)
        monkeypatch.setitem(sys.modules, "kheperad.evolve.search.diversity", None)

    return remove


@pytest.mark.parametrize("every_s", [0, 1000], ids=["checkpoint at the kill", "checkpoint long before"])
@pytest.mark.parametrize(
    ("algorithm", "preset"), [*itertools.product(SEARCHES, ["maze", "proximity-explicit"]), ("genetic", "maze")]
)
def test_a_killed_run_resumes_to_the_same_files(tmp_path, monkeypatch, algorithm, preset, every_s):
    monkeypatch.setattr(run, "JOURNAL_BYTES", 13_000)  # two or three generations
    monkeypatch.setattr(run, "CHECKPOINT_S", every_s)
    monkeypatch.setattr(run, "WORK_PER_CHECKPOINT", 0)
    evolve(small(algorithm, preset), tmp_path / "whole", 1)
    resume(unfinished(small(algorithm, preset), tmp_path / "cut"))
    assert files(tmp_path / "cut") == files(tmp_path / "whole")
    assert {r.generation for r in RunDirectory(tmp_path / "cut").results() if r.purpose == "search"} < {1, 2, 3, 4}


@pytest.mark.parametrize("algorithm", SEARCHES)
def test_a_run_made_longer_equals_a_longer_run(tmp_path, short_journal, algorithm):
    evolve(small(algorithm, generations=3), tmp_path / "a", 1)
    assert resume(tmp_path / "a", generations=6) == evolve(small(algorithm), tmp_path / "b", 1)
    assert rows(tmp_path / "a") == rows(tmp_path / "b")
    assert {result.generation for result in RunDirectory(tmp_path / "a").last_population()} == {6}


@pytest.mark.parametrize("algorithm", ["novelty", "map-elites"])
def test_the_archive_holds_the_fittest_that_ended_in_each_cell(tmp_path, short_journal, algorithm):
    evolve(small(algorithm, cells=400, keep_all=True), tmp_path, 1)
    fittest = {}
    for result in RunDirectory(tmp_path).results():
        if result.purpose == "search":
            cell = int(result.descriptor[0] // 50 * 20 + result.descriptor[1] // 50)
            fittest[cell] = max(result.fitness, fittest.get(cell, -np.inf))
    listed = csv.DictReader((tmp_path / "archive.csv").read_text().splitlines())
    assert {int(row["cell"]): float(row["fitness"]) for row in listed} == fittest and len(fittest) > 10
    assert float(rows(tmp_path)[-1]["coverage"]) == len(fittest) / 400
    assert RunDirectory(tmp_path).summary().retest == max(fittest.values())


def test_novelty_reaches_the_goal_and_any_elite_does_again_what_it_did(rig):
    evolve(load_experiment("maze", changes={"search": {"generations": 30}}), rig.folder / "run", 1)
    assert rollout(rig.folder / "run/best.bin", trials=1).success.all()
    (elite,) = rig.json("khepera-evolve", "elites", "run", "--near", 800, 100, "--out=corner.bin")["elites"]
    assert elite["descriptor"] == pytest.approx([800, 100], abs=60)
    assert rollout(rig.folder / "corner.bin", trials=1).pose[0, -1, :2] == pytest.approx(elite["descriptor"], abs=1e-3)
    assert "not overwritten" in rig.run("khepera-evolve", "elites", "run", "--out=run/best.bin", ok=False).stderr


def test_results_open_without_pyribs_and_a_search_says_how_to_get_it(tmp_path, short_journal, no_pyribs):
    summary, folder = evolve(small("novelty"), tmp_path / "run", 1), tmp_path / "run"
    before = files(folder)
    no_pyribs()
    for begin in (lambda: evolve(small("novelty"), tmp_path / "new"), lambda: resume(folder, generations=7)):
        with pytest.raises(KheperaError, match=r"kheperad\[qd\]"):
            begin()
    assert files(folder) == before and not (tmp_path / "new").exists()
    for name in ("best.bin", "archive.csv", "generations.csv"):
        (folder / name).unlink()
    assert resume(folder) == summary and files(folder) == before
    elites = Elites(folder)
    elites.save(elites.best()[0], tmp_path / "elite.bin")
    assert "cells are filled" in report(folder).read_text() and (folder / "figures/archive.svg").exists()


def other_cmaes(monkeypatch):
    """As a later version might be: it draws other numbers from the same seed."""
    monkeypatch.setattr(cmaes, "__version__", "9.9")
    for name in "CMA", "SepCMA":

        class Later(getattr(cmaes, name)):
            def __init__(self, *arguments, seed, **options):
                super().__init__(*arguments, seed=seed + 1, **options)

        monkeypatch.setattr(cmaes, name, Later)


def test_cma_goes_on_under_another_version_and_every_result_is_true(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "CHECKPOINT_S", 1000)
    before = files(unfinished(small("cma"), tmp_path))
    other_cmaes(monkeypatch)
    resume(tmp_path, progress=(progress := Killed()))
    assert "this is 9.9" in progress.notes[0] and "do not steer" in progress.notes[1]
    assert all(files(tmp_path)[name].startswith(before[name]) for name in ("results.jsonl", "generations.csv"))
    results, judge = list(RunDirectory(tmp_path).results()), Judge(small("cma"))
    genomes = run.from_text([result.genome for result in results], judge.space)
    assert judge.score(genomes).tolist() == [result.fitness for result in results]


def test_a_cma_run_with_no_checkpoint_is_refused_under_another_version_and_loses_nothing(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/released/0.1.0/cma", tmp_path / "run")
    resume(folder)
    (folder / "search.npz").unlink()
    before = files(folder)
    other_cmaes(monkeypatch)
    with pytest.raises(KheperaError, match=r"cmaes 9\.9 .* other genomes"):
        resume(folder, generations=9)
    assert files(folder) == before


@pytest.mark.parametrize("preset", ["maze", "proximity-explicit"])
@pytest.mark.parametrize("algorithm", SEARCHES)
def test_each_search_starts_from_the_best_of_another_run(tmp_path, algorithm, preset):
    evolve(small("genetic", preset, generations=1), tmp_path / "a", 1)
    evolve(small(algorithm, preset, generations=1), tmp_path / "b", 2, start_from=tmp_path / "a")
    assert (
        next(RunDirectory(tmp_path / "b").results()).genome == RunDirectory(tmp_path / "a").last_population()[0].genome
    )


@pytest.mark.parametrize("kind", [cmaes.CMA, cmaes.SepCMA])
def test_sampling_a_whole_generation_gives_what_the_library_does(kind):
    ours, theirs = (kind(np.zeros(20), 0.3, seed=1) for _ in range(2))
    for _ in range(5):
        asked = _sample(ours)
        assert np.array_equal(asked, [theirs.ask() for _ in asked])
        for cma in ours, theirs:
            cma.tell([(genome, abs(genome - 1).sum()) for genome in asked])


def test_a_damaged_checkpoint_is_named_and_can_be_made_anew(tmp_path, short_journal):
    evolve(small("map-elites"), tmp_path, 1)
    whole = files(tmp_path)
    data = whole["search.npz"]
    for damaged in b"", data[:-50], data[:5000] + bytes([data[5000] ^ 1]) + data[5001:]:
        (tmp_path / "search.npz").write_bytes(damaged)
        with pytest.raises(KheperaError, match=r"search\.npz: damaged"):
            resume(tmp_path)
        assert files(tmp_path) == whole | {"search.npz": damaged}
    (tmp_path / "search.npz").unlink()
    resume(tmp_path)
    assert files(tmp_path) == whole


class Gait(Task):
    def __init__(self, numbers, ranges):
        self.numbers, self.descriptor_ranges = numbers, ranges

    def fitness(self, episodes):
        return episodes.speeds.mean(axis=(1, 2))

    def descriptor(self, episodes):
        return episodes.speeds.reshape(len(episodes.speeds), -1)[:, -self.numbers :]


@pytest.mark.parametrize("numbers", [1, 3, 12])
def test_a_descriptor_of_any_length_gives_an_archive_and_a_map(tmp_path, numbers):
    from kheperad.evolve.reports.archive_map import archive_map

    evolve(small("novelty", cells=200), tmp_path, 1, task=Gait(numbers, [(-250, 250)] * numbers))
    archive = Elites(tmp_path).archive
    assert archive.descriptors.shape[1] == numbers and 10 < len(archive.cells) < archive.size
    assert archive_map(archive).axes[0].has_data()


@pytest.mark.parametrize(
    ("ranges", "message"), [((), "lowest and highest"), ([(1, 0)] * 2, "must be like"), ([(0, 1)], "has 2 numbers")]
)
def test_a_descriptor_needs_its_ranges(tmp_path, ranges, message):
    with pytest.raises(KheperaError, match=message):
        evolve(small("map-elites"), tmp_path, 1, task=Gait(2, ranges))
    assert not files(tmp_path)


def test_a_sweep_keeps_each_runs_archive(tmp_path):
    (cell,) = cells_of(["maze"], {}, 1, {"search": {"population": 24, "generations": 3}})
    sweep([cell], tmp_path / "sweep", local_pool(1))
    evolve(cell.experiment, tmp_path / "run", 1)
    elites = Elites(tmp_path / "sweep/runs" / cell.name)
    assert elites.all == Elites(tmp_path / "run").all
    elites.save(best := elites.best()[0], tmp_path / "best.bin")
    assert rollout(tmp_path / "best.bin", trials=1).fitness[0] == pytest.approx(best.fitness)


def test_on_a_robot_the_descriptor_must_be_of_its_own_sensors(rig, short_journal):
    _, daemon = rig.pair("--lockstep")
    experiment = small("map-elites", "proximity-explicit", 0.5, population=4, generations=2, finalists=1)
    with pytest.raises(KheperaError, match="only a simulator knows"):
        evolve(experiment, rig.folder / "run", 1, sockets=[daemon.socket])
    evolve(experiment, rig.folder / "run", 1, sockets=[daemon.socket], task=Gait(2, [(-80, 80)] * 2))
    searched = [
        result.descriptor for result in RunDirectory(rig.folder / "run").results() if result.purpose == "search"
    ]
    assert len(searched) == 8 and all(elite.descriptor in searched for elite in Elites(rig.folder / "run").all)
    assert registry.read_source(rig.folder / "run/best.bin")

"""A user's task serves every command, and results are never of another."""

import csv
import json
import shutil
import subprocess

import numpy as np
import pytest

from kheperad.api import KheperaError, Source, Task
from kheperad.evolve import Judge, evolve, load_experiment, resume, rollout
from kheperad.evolve.scoring.robot_trials import assess_on_robot
from tests.evolve.test_on_robots import results, sets
from tests.examples import example, install
from tests.rig import free_port, listening, until

TINY = {
    "search": {"population": 6, "generations": 2, "finalists": 2, "retest_epochs": 1},
    "trial": {"epochs": 1, "seconds": 1},
}
CHORES = example("tasks.md", "chores")
SEVEN = "def fitness(episode, more=0):\n    return 7 + more + episode.ambient.max() * 0\n"
BREAKS = """
calls = []

def fitness(episode):
    calls.append(1)
    return {} if len(calls) > {} else 1.0
"""


def written(folder, source, name="fitness"):
    (folder / "mine.py").write_text(source)
    (folder / "mine.toml").write_text(f'preset = "proximity-explicit"\ntask.name = "mine.py:{name}"')
    return folder / "mine.toml"


def run(rig, *flags, **options):
    return rig.run("khepera-evolve", "run", "mine.toml", "--seed=1", *sets(TINY), *flags, **options)


@pytest.mark.system
def test_the_manuals_task_is_short_and_teaches_a_robot_to_cover_the_floor_from_a_file_or_installed(rig):
    assert len(CHORES["cover.py"].splitlines()) <= 10
    folder = install(rig, "tasks.md", "chores")
    rig.run("khepera-evolve", "run", folder / "cover.toml", "--seed=1", "--out=run")
    tested = rig.json("khepera-evolve", "test", "run/best.bin", "--set=task.name=cover", "--trials=16")
    assert tested["fitness"] == pytest.approx(tested["area_covered"]) and tested["success"] > 0.8
    assert tested["fitness"] > 4 * tested["baselines"]["blind circle"]["fitness"]


@pytest.mark.system
def test_every_command_scores_with_it_and_refuses_it_once_it_has_changed(rig):
    written(rig.folder, SEVEN)
    run(rig, "--out=run", "--set=task.options.more=1")
    assert rig.json("khepera-evolve", "resume", "run", "--generations=3")["retest"] == 8
    assert rig.json("khepera-evolve", "test", "run", "--trials=2")["fitness"] == 8
    rig.run("khepera-evolve", "report", "run")
    assert "8.000 (95%" in (rig.folder / "run/report.html").read_text()
    assert "never has a file run" in rig.run("khepera-evolve", "test", "run/best.bin", ok=False).stderr
    sweep = "--preset=mine.toml", "--grid=task.options.more=1,2", "--seeds=1", "--out=sweep", "--jobs=1"
    assert [group["mean"] for group in rig.json("khepera-evolve", "sweep", *sweep, *sets(TINY))] == [8, 9]

    before = results(rig.folder / "run")
    written(rig.folder, SEVEN.replace("7", "6"))
    for command in ("resume", "report", "test"):
        assert "mine.py: is not the task" in rig.run("khepera-evolve", command, "run", ok=False).stderr
    assert results(rig.folder / "run") == before


def test_a_run_moves_with_its_task_which_an_editor_may_save_in_its_own_way(tmp_path):
    (here := tmp_path / "here").mkdir()
    evolve(load_experiment(file=written(here, SEVEN), changes=TINY), here / "run", 1)
    there = shutil.move(here, tmp_path / "there")
    (there / "mine.py").write_text(SEVEN, encoding="utf-8-sig", newline="\r\n")
    assert resume(there / "run", generations=3).retest == 7


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [("1 / 0", "line 6: ZeroDivisionError"), ("float('nan')", "line 4: `fitness` gave NaN"), ("None", "line 4: ")],
)
def test_a_task_that_fails_is_named_with_its_line_and_the_run_can_be_taken_up(rig, answer, complaint):
    written(rig.folder, BREAKS.format(answer, 8))
    told = run(rig, "--out=run", ok=False).stderr
    assert f"mine.py, {complaint}" in told and "--start-from run" in told
    kept = [result["genome"] for result in results(rig.folder / "run")]
    written(rig.folder, SEVEN)
    run(rig, "--out=again", "--start-from=run")
    assert len(kept) == 6 and kept == [result["genome"] for result in results(rig.folder / "again")[:6]]


def test_a_task_that_fails_at_once_leaves_its_directory_free(tmp_path):
    with pytest.raises(KheperaError, match="Did you mean 'pose'"):
        evolve(load_experiment("proximity-explicit", changes=TINY), tmp_path, task=lambda episode: episode.pos)
    assert not list(tmp_path.iterdir())


def test_a_task_from_python_is_needed_again_to_resume(tmp_path):
    class Constant(Task):
        def __init__(self, value):
            self.value = value

        def reward(self, episodes):
            return episodes.running * self.value

    evolve(load_experiment("proximity-explicit", changes=TINY), tmp_path, 1, task=Constant(3))
    for task, complaint in ((None, "needs its own task"), (Constant(4), "not the run's")):
        with pytest.raises(KheperaError, match=complaint):
            resume(tmp_path, task=task)
    assert resume(tmp_path, generations=3, task=Constant(3)).retest == 3


def test_a_task_with_state_scores_on_a_robot_as_in_simulation(rig):
    robot, daemon = rig.pair("--lockstep", "--pose=100,300,0")
    file = written(rig.folder, CHORES["thrifty.py"], "Thrifty")
    file.write_text(
        file.read_text() + '\ntask.options.range_mm = 100\ntrial = { seconds = 4, reset = "none" }\n'
        "arena.start = { x_mm = [100, 100], y_mm = [300, 300], heading_deg = [0, 0] }"
    )
    simulated = rollout("braitenberg", file, trials=4)
    tested = rig.json(
        "khepera-evolve", "test", "braitenberg", "--experiment", file, "--socket", daemon.socket, "--trials=2"
    )
    assert (simulated.cycles == 13).all() and tested["robot_s"] == pytest.approx(2 * 1.4)
    assert tested["fitness"] == pytest.approx(simulated.fitness.mean(), abs=0.02) and until(robot.stopped)


def test_on_a_robot_a_task_that_needs_the_pose_is_refused_before_it_moves_and_one_that_fails_stops_it(rig):
    robot, daemon = rig.pair("--lockstep")
    written(rig.folder, CHORES["cover.py"])
    for words in (("run", "mine.toml", "--out=run"), ("test", "braitenberg", "--experiment=mine.toml")):
        assert "needs `pose`" in rig.run("khepera-evolve", *words, "--socket", daemon.socket, ok=False).stderr
    assert not any(any(exchange["motors"]) for exchange in robot.exchanges) and not (rig.folder / "run").exists()

    written(rig.folder, BREAKS.format("1 / 0", 5))
    assert "mine.py, line 6" in run(rig, "--out=run", "--socket", daemon.socket, ok=False).stderr
    assert len(results(rig.folder / "run")) >= 2 and until(robot.stopped)


def test_a_task_that_fails_while_the_robot_drives_stops_it_without_waiting_for_the_lease(rig):
    robot, daemon = rig.pair("--lockstep")
    fails = CHORES["thrifty.py"].replace(
        "episodes.energy <= 0", "episodes.energy > 2 / int(not 0.9 < episodes.energy.min() < 0.98)"
    )
    file = written(rig.folder, fails, "Thrifty")
    with pytest.raises(KheperaError, match=r"mine.py, line 15: ZeroDivisionError"):
        assess_on_robot(Source("braitenberg"), load_experiment(file=file), daemon.socket)
    assert any(any(exchange["motors"]) for exchange in robot.exchanges) and until(robot.stopped)
    assert "did not come in time" not in daemon.status().reason


@pytest.mark.system
def test_a_run_on_a_robot_reads_the_sensors_of_its_task_and_resumes(rig):
    _, daemon = rig.pair("--lockstep")
    written(rig.folder, SEVEN)
    run(rig, "--out=run", "--socket", daemon.socket, "--generations=1")
    summary = rig.json("khepera-evolve", "resume", "run", "--generations=2")
    assert (summary["retest"], summary["simulated"]) == (7, False)


@pytest.mark.system
def test_an_epoch_on_a_robot_may_be_longer_than_any_trace(rig):
    _, daemon = rig.pair("--lockstep")
    experiment = load_experiment("proximity-explicit", changes={"trial": {"epochs": 1, "seconds": 601}})
    judge = Judge(experiment, sockets=[daemon.socket], task=lambda episode: len(episode.speeds))
    assert judge.score(np.zeros(judge.bits)) == [6010]


@pytest.mark.system
def test_a_dask_worker_needs_no_copy_of_the_tasks_file(rig):
    address, quiet = f"tcp://127.0.0.1:{(port := free_port())}", {"stderr": subprocess.DEVNULL}
    no_pages = "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--host=127.0.0.1"
    rig.spawn("dask", "scheduler", f"--port={port}", *no_pages, **quiet)
    until(lambda: listening(port))
    rig.spawn("dask", "worker", address, "--nthreads=1", "--no-nanny", *no_pages, **quiet)
    written(rig.folder, f"import pathlib\npathlib.Path(__file__).unlink(missing_ok=True)\n{SEVEN}")  # once it is read
    rig.run(
        "khepera-evolve", "sweep", "--preset=mine.toml", "--seeds=2", "--out=out", "--scheduler", address, *sets(TINY)
    )
    rows = csv.DictReader((rig.folder / "out/sweep.csv").read_text().splitlines())
    assert [json.loads(row["unseen_fitness"]) for row in rows] == [7, 7] and not (rig.folder / "mine.py").exists()

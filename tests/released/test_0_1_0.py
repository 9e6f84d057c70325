"""What users stored with 0.1.0 opens whole. These tests use only the commands, as a user would."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.rig import until

STORED = Path(__file__).parent / "0.1.0"
EXPECTED = STORED / "expected"
SWEEP = (
    *("--preset=proximity-explicit", "--grid=search.mutation=0.02,0.05", "--seeds=1", "--generations=2", "--jobs=1"),
    *("--set=search.population=8", "--set=search.parents=2", "--set=search.finalists=2"),
    *("--set=search.retest_epochs=2", "--set=trial.seconds=2", "--set=trial.epochs=1"),
)


def copy(rig, name, to=None):
    return shutil.copytree(STORED / name, rig.folder / (to or name))


def results(file):
    keys = "generation", "purpose", "individual", "genome", "fitness"
    return [[result[key] for key in keys] for result in map(json.loads, file.read_text().splitlines())]


def holds_all_of(table, expected):
    """Later releases may add columns."""
    found, wanted = (list(csv.DictReader(file.read_text().splitlines())) for file in (table, expected))
    return [{key: row[key] for key in wanted[0]} for row in found] == wanted


@pytest.mark.parametrize(
    ("words", "wiring"),
    [
        ("proximity.bin", "proximity"),
        ("proximity-bits.txt", "proximity"),
        ("proximity-packed.bin", "proximity"),
        ("camera.bin", "camera"),
        ("camera-bits.txt --preset=laplace-explicit", "camera"),
        ("camera-packed.bin --preset=laplace-explicit", "camera"),
        ("weighted.bin", "weighted"),
    ],
)
def test_a_genome_in_each_form_means_the_same_network(rig, words, wiring):
    shown = rig.run("kheperactl", "genome", "show", *words.split(), cwd=STORED / "genomes").stdout
    assert (EXPECTED / f"{wiring}.txt").read_text() in shown


def test_a_finished_run_is_reported_and_made_longer(rig):
    run = copy(rig, "finished")
    rig.run("khepera-evolve", "report", run)
    assert (run / "report.html").exists() and holds_all_of(run / "generations.csv", STORED / "finished/generations.csv")
    assert rig.json("khepera-evolve", "resume", run, "--generations=5", "--jobs=1")["generations"] == 5
    assert results(run / "results.jsonl")[:32] == results(STORED / "finished/results.jsonl")[:32]


@pytest.mark.parametrize("name", ["genetic", "cma"])
def test_an_unfinished_run_resumes_to_the_result_of_its_release(rig, name):
    rig.run("khepera-evolve", "resume", run := copy(rig, name), "--jobs=1")
    assert results(run / "results.jsonl") == results(EXPECTED / f"{name}.jsonl")


def test_a_run_on_a_robot_goes_on_there(rig):
    run, (_, daemon) = copy(rig, "on-robot"), rig.pair("--lockstep")
    summary = rig.json("khepera-evolve", "resume", run, "--generations=3", "--socket", daemon.socket)
    assert (summary["generations"], summary["simulated"]) == (3, False)
    assert results(run / "results.jsonl")[:16] == results(STORED / "on-robot/results.jsonl")[:16]


def test_a_sweep_is_reopened_without_redoing_a_run(rig):
    def runs():
        return {file.name: file.stat().st_mtime_ns for file in (sweep / "runs").iterdir()}

    (sweep := copy(rig, "sweep")).joinpath("sweep.csv").unlink()
    before = runs()
    rig.run("khepera-evolve", "sweep", *SWEEP, "--out", sweep)
    assert runs() == before and holds_all_of(sweep / "sweep.csv", STORED / "sweep/sweep.csv")


@pytest.mark.parametrize(("pattern", "rows", "steps"), [("drive.mcap", 30, 17), ("state/faults/*.mcap", 52, 18)])
def test_a_recording_is_exported_whole_and_replays_the_same(rig, pattern, rows, steps):
    (recording,) = STORED.glob(pattern)
    exported = rig.run("kheperactl", "export", recording, "out.csv", "--json")
    assert json.loads(exported.stdout)["rows"] == rows and not exported.stderr
    assert pattern != "drive.mcap" or holds_all_of(rig.folder / "out.csv", EXPECTED / "drive.csv")
    replayed = rig.json("kheperactl", "replay", recording)
    assert (replayed["steps"], replayed["differing"], replayed["failure"]) == (steps, 0, None)


def test_a_daemon_keeps_its_emergency_stop_and_calibration(rig):
    state = copy(rig, "state", "old-state")
    rig.spawn("kheperad", "--port=sim://?lockstep", "--socket=old.sock", "--state-dir", state, "--metrics=off")
    ctl = "kheperactl", "--socket=old.sock"
    until(lambda: '"connected":true' in rig.run(*ctl, "status", "--json", ok=None).stdout)
    status = rig.json(*ctl, "status")
    assert (status["state"], status["calibrated"]) == ("estopped", True)
    rig.run(*ctl, "load", STORED / "genomes/proximity.bin", "--start", ok=False)
    rig.run(*ctl, "clear")
    assert rig.json(*ctl, "load", STORED / "genomes/proximity.bin", "--start")["state"] == "running"

import csv
import json
import os
import signal
import subprocess

import psutil
import pytest

from tests.rig import free_port, listening, until

SWEEP = (
    *("khepera-evolve", "sweep", "--preset", "proximity-explicit", "raw", "--seeds", 4, "--generations", 40),
    *("--grid", "search.mutation=0.01,0.01", "--grid", "search.mutation=0.05"),
)


def stored(folder):
    return list(folder.glob("runs/*.json"))


@pytest.mark.system
def test_a_killed_sweep_resumes_and_dask_gives_the_same_though_a_worker_dies(rig):
    first = rig.spawn(*SWEEP, "--out=local", "--jobs=2", stderr=subprocess.DEVNULL)
    before = {file: file.stat().st_mtime_ns for file in until(lambda: stored(rig.folder / "local"))}
    children = psutil.Process(first.pid).children()
    first.kill()
    until(lambda: all(not child.is_running() or child.status() == "zombie" for child in children))
    groups = rig.json(*SWEEP, "--out=local", "--jobs=1")
    assert before == {file: file.stat().st_mtime_ns for file in before}
    assert len(groups) == 4 and all(g["interval"][0] < g["mean"] < g["interval"][1] for g in groups)
    with (rig.folder / "local/sweep.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len({(row["preset"], row["search.mutation"], row["seed"]) for row in rows}) == 16
    tested = rig.json("khepera-evolve", "test", f"local/{rows[-1]['champion']}")["fitness"]
    assert (
        round(tested, 6) == float(rows[-1]["unseen_fitness"])
        and "<svg" in (rig.folder / "local/comparison.svg").read_text()
    )

    address, quiet = f"tcp://127.0.0.1:{(port := free_port())}", {"stderr": subprocess.DEVNULL}
    loopback = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    rig.spawn("dask", "scheduler", *loopback, f"--port={port}", **quiet)
    until(lambda: listening(port))
    workers = [rig.spawn("dask", "worker", address, *loopback, "--nthreads=1", "--no-nanny", **quiet) for _ in range(2)]
    remote = rig.spawn(*SWEEP, "--out=dask", "--scheduler", address, "--json", stdout=subprocess.PIPE, **quiet)
    until(lambda: len(stored(rig.folder / "dask")) >= 3, timeout_s=120)
    workers[0].kill()
    assert json.loads(remote.communicate()[0]) == groups
    assert (rig.folder / "dask/sweep.csv").read_bytes() == (rig.folder / "local/sweep.csv").read_bytes()


def test_bad_input_is_refused_before_anything_is_stored(rig):
    for flags, cause in {
        "--grid=search.mutation=0.1,7": "mutation",
        "--grid=serch.elite=1": "Did you mean",
        "--preset=x": "unknown preset",
    }.items():
        assert cause in rig.run(*SWEEP, "--out=out", flags, ok=False).stderr and not (rig.folder / "out").exists()
    (rig.folder / "mine").mkdir()
    (rig.folder / "mine/sweep.csv").write_text("mine")
    assert "not an empty directory" in rig.run(*SWEEP, "--out=mine", ok=False).stderr


def test_ctrl_c_does_not_wait_for_the_runs_in_hand(rig):
    sweep = rig.spawn(*SWEEP, "--generations=1000000", "--out=out", "--jobs=1", stderr=subprocess.PIPE, text=True)
    until(lambda: any(sum(child.cpu_times()[:2]) > 0.3 for child in psutil.Process(sweep.pid).children()))
    os.killpg(sweep.pid, signal.SIGINT)
    assert sweep.wait() == 130 and "Traceback" not in sweep.stderr.read()

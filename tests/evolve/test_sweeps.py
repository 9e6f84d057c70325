import csv
import json
import os
import re
import shlex
import signal
import socket
import ssl
import subprocess
from unittest.mock import Mock

import psutil
import pytest

from kheperad.api.errors import KheperaError
from kheperad.evolve.sweeps.pools import dask_pool
from tests.rig import ROOT, free_port, listening, system_program, until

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

    # The manual's recipe, on loopback and with bash for Slurm.
    recipe = re.search(r"```console\n(.*?)```", (ROOT / "docs/evolving.md").read_text(), re.DOTALL)[1]
    recipe = recipe.replace("LOGIN_NODE", "127.0.0.1").replace("8786", str(port := free_port()))
    *settings, scheduler, sbatch, sweep = recipe.splitlines()
    address, quiet = sweep.split()[-1], {"stderr": subprocess.DEVNULL}
    system_program("openssl")
    shell = rig.run("bash", "-ec", "\n".join([*settings, "env -0"]), env=rig.env | {"HOME": str(rig.folder)})
    keyless, rig.env = rig.env, dict(entry.split("=", 1) for entry in shell.stdout.split("\0")[:-1])
    assert {(rig.folder / name).stat().st_mode & 0o777 for name in ("dask.key", "dask.pem")} == {0o600}
    rig.spawn(*shlex.split(scheduler)[:-1], **quiet)
    until(lambda: listening(port))
    worker = shlex.split(shlex.split(sbatch)[-1])
    workers = [rig.spawn(*worker, "--host=127.0.0.1", "--no-nanny", **quiet) for _ in range(2)]
    assert "certificate" in rig.run(*SWEEP, "--out=dask", "--scheduler", address, ok=False, env=keyless).stderr
    trusting = ssl.create_default_context(cafile=rig.folder / "dask.crt")
    trusting.check_hostname = False
    with (
        pytest.raises((ssl.SSLError, ConnectionError)),
        trusting.wrap_socket(socket.create_connection(("127.0.0.1", port), 30)) as stranger,
    ):
        if not stranger.recv(1):  # one who holds the key is greeted
            raise ConnectionError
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


@pytest.mark.parametrize(
    ("address", "without_tls", "outcome"),
    [
        ("tcp://cluster.invalid:8786", False, "without TLS"),
        ("cluster.invalid:8786", False, "without TLS"),
        ("tcp://127.0.0.1.invalid:8786", False, "without TLS"),
        ("tcp://cluster.invalid:8786", True, "was called"),
        ("tls://cluster.invalid:8786", False, "was called"),
        ("tcp://[::1]:8786", False, "was called"),
        ("localhost:8786", False, "was called"),
    ],
)
def test_a_scheduler_off_loopback_needs_tls(monkeypatch, address, without_tls, outcome):
    monkeypatch.setattr("distributed.Client", Mock(side_effect=OSError("the client was called")))
    with pytest.raises(KheperaError, match=outcome), dask_pool(address, without_tls):
        pass

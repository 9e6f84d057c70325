"""Evolved controllers of each kind, through the daemon."""

import os
from pathlib import Path

import psutil
import pytest

from kheperad.api import registry
from kheperad.evolve import assess, evolve, load_experiment
from tests.evolve.test_on_robots import TINY, sets
from tests.examples import example, install


@pytest.mark.system
def test_champions_score_as_in_the_simulator_and_the_daemon_loads_no_numba(rig):
    rig.forks = False
    _, daemon = rig.pair("--lockstep")
    for plugin in ("mlp", "ctrnn"):
        changes = {"controller": {"plugin": plugin, "inputs": ["proximity", "speeds"]}, "search": {"generations": 30}}
        evolve(load_experiment(changes=changes), rig.folder / plugin, 1, jobs=1)
        champion = registry.read_source(rig.folder / plugin / "best.bin")
        assert daemon.client().evaluate(champion).fitness == pytest.approx(assess(champion, trials=32).fitness, abs=0.1)
    workers = [psutil.Process(worker.pid) for worker in daemon.children("khepera-worker")]
    libraries = " ".join(region.path for worker in workers for region in worker.memory_maps())
    assert "numpy" in libraries and "llvmlite" not in libraries


@pytest.mark.system
def test_an_encoding_written_for_0_1_0_keeps_its_own_files(rig):
    rig.env["PYTHONPATH"] += os.pathsep + str(Path(__file__).with_name("elder"))
    run = "khepera-evolve", "run", "--preset=proximity-explicit", "--set=controller.plugin=elder", *sets(TINY)
    rig.run(*run, "--out=sim")
    assert len(champion := (rig.folder / "sim/best.bin").read_bytes()) == 57 and not champion[1:].strip(b"01")
    assert rig.json("khepera-evolve", "test", "sim/best.bin", "--trials=16")["fitness"] > 0.5
    _, daemon = rig.pair("--lockstep")
    rig.run(*run, "--out=real", "--socket", daemon.socket, "--start-from=sim", "--reference=sim/best.bin")
    rig.run("khepera-evolve", "report", "real")
    assert (rig.folder / "real/best.bin").read_bytes().startswith(b"e")


@pytest.mark.system
def test_the_manuals_controller_is_short_and_its_compiled_form_is_the_same(rig):
    assert len(example("plugins.md", "mine")["reflex.py"].splitlines()) <= 30
    install(rig, "plugins.md", "mine")
    (_, daemon), means = rig.pair("--lockstep"), []
    for plugin in ("reflex", "fast-reflex"):
        run = "khepera-evolve", "run", "--preset=proximity-explicit", f"--set=controller.plugin={plugin}", *sets(TINY)
        simulated = rig.json(*run, "--seed=1", "--set=trial.seconds=5", f"--out={plugin}")
        driven = rig.json(*run, "--seed=1", f"--out={plugin}-real", "--socket", daemon.socket)
        assert driven["best"] > driven["mean"] > 0
        means.append(simulated["mean"])
    assert means[0] == pytest.approx(means[1], abs=1e-3)

"""What the seams cost: the paper's presets beside release 0.1.0, and a user's own task and controller.

$OLD_PYTHON names the Python of an environment with 0.1.0. Without it, one is made from git.
"""

import json
import os
import statistics
import sys
from pathlib import Path

from benchmarks.report import Figure
from benchmarks.simulator import evolve
from kheperad_snn.presets import TABLE_1
from tests.examples import install
from tests.rig import ROOT, Rig

RELEASE = "b0cf4c3"
ROUNDS, GENERATIONS = 3, 400
TASK = """
import numpy as np

def fitness(episode):
    left, right = np.clip(episode.speeds / 80, -1, 1).T
    forward = np.maximum(left, 0) + np.maximum(right, 0)
    return np.mean(0.05 * (abs(left) + abs(right)) + 0.5 - 0.25 * abs(left - right) + 0.2 * forward)
"""


def old_command(rig):
    if not (python := os.environ.get("OLD_PYTHON")):
        python = rig.folder / "old/.venv/bin/python"
        rig.run("git", "-C", ROOT, "archive", "--prefix=old/", "--output", rig.folder / "old.tar", RELEASE)
        rig.run("tar", "xf", "old.tar")
        rig.run(sys.executable, "-m", "venv", "old/.venv")
        rig.run(python, "-m", "pip", "install", "--constraint=old/constraints.txt", "./old", timeout=900)
    return Path(python).with_name("khepera-evolve")


def scores(rig, preset, command):
    evolve(rig, preset, command=command)
    results = map(json.loads, (rig.folder / "run/results.jsonl").read_text().splitlines())
    return [(result["genome"].replace(" ", ""), result["fitness"]) for result in results if "fitness" in result]


def rate(rig, preset, generations, *flags, **options):
    took, cycles, _ = evolve(rig, preset, f"--generations={generations}", *flags, **options)
    return cycles / took


def beside_the_release(rig):
    old = old_command(rig)
    pairs = [(scores(rig, preset, old), scores(rig, preset, "khepera-evolve")) for preset in TABLE_1]
    differing = sum(theirs != ours for pair in pairs for theirs, ours in zip(*pair, strict=True))
    count = sum(len(ours) for _, ours in pairs)
    yield Figure(f"of {count:,} results of the paper's presets, those that differ from 0.1.0's", differing, at_most=0)
    for preset in ("proximity-explicit", "laplace-explicit"):
        ratios = [rate(rig, preset, GENERATIONS) / rate(rig, preset, GENERATIONS, command=old) for _ in range(ROUNDS)]
        yield Figure(f"{preset}: speed, of 0.1.0's", 100 * statistics.median(ratios), "%", at_least=95)


def own_code(rig):
    (rig.folder / "own.py").write_text(TASK)
    install(rig, "plugins.md", "mine")
    preset, own = "proximity-explicit", "--set=task.name=own.py:fitness"
    ratios = [rate(rig, preset, GENERATIONS, own) / rate(rig, preset, GENERATIONS) for _ in range(ROUNDS)]
    yield Figure(
        "a plain Python task: speed, of the built-in one's", 100 * statistics.median(ratios), "%", at_least=33.4
    )
    plain = rate(rig, preset, 10, "--set=controller.plugin=reflex", "--set=search.finalists=1")
    yield Figure("the manual's controller, in plain numpy", plain / 1e3, "k/s", at_least=50)
    rate(rig, preset, 1, compiled := "--set=controller.plugin=fast-reflex")
    yield Figure("  with a compiled step", rate(rig, preset, 1000, compiled) / 1e6, "M/s")


def seams():
    with Rig() as rig:
        rig.env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(ROOT / ".cache/python")}  # for both alike
        yield from beside_the_release(rig)
        yield from own_code(rig)


BENCHMARKS = (seams,)

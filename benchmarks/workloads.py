"""The simulator beyond the paper's small network in an empty box, as multiples of Enki's infrared rate."""

import random
import statistics
import tempfile
import time
from unittest import mock

import numpy as np

from benchmarks.report import Figure
from benchmarks.simulator import CORE, build_enki
from kheperad.api import Bits
from kheperad.evolve import Judge, evolve, load_experiment, rollout
from kheperad.evolve.scoring import in_simulation
from kheperad.host.processes import keep_freed_memory
from tests.rig import ROOT, Rig

POPULATION = 64


def seconds(call, at_least_s=0.6):
    """The median of the calls after the first, which may compile."""
    call()
    times = []
    while len(times) < 3 or sum(times) < at_least_s:
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return statistics.median(times)


def cluttered(times=1, seed=1):
    """A dozen posts and a dozen boxes in 1.5 x 1.2 m, or so many times that on so many times the floor."""
    draw, width, height = random.Random(seed), 1500 * times**0.5, 1200 * times**0.5
    spots = [[draw.uniform(80, width - 80), draw.uniform(80, height - 80)] for _ in range(24 * times)]
    boxes = [{"centre_mm": spot, "size_mm": [draw.uniform(40, 120), draw.uniform(40, 120)]} for spot in spots[::2]]
    posts = [{"centre_mm": spot, "radius_mm": draw.uniform(15, 40)} for spot in spots[1::2]]
    return {"width_mm": width, "height_mm": height, "boxes": boxes, "posts": posts}


def judged(preset, **changes):
    """Cycles a second, for random genomes."""
    judge, draw = Judge(load_experiment(preset, changes=changes), jobs=1), np.random.default_rng(1)
    shape = POPULATION, judge.space.size
    genomes = draw.integers(0, 2, shape) if isinstance(judge.space, Bits) else draw.uniform(-1, 1, shape)
    return POPULATION * 600 / seconds(lambda: judge.score(genomes))


def rolled_out(trials):
    return trials * 300 / seconds(lambda: rollout(ROOT / "examples/kv/avoid.net", trials=trials).pose)


def outside_the_simulator(preset, **changes):
    """The share of a run's time, after a first run has loaded everything."""
    experiment, simulate, inside = load_experiment(preset, changes=changes), in_simulation.simulate, []

    def timed(*args, **kwargs):
        began = time.process_time()
        outcomes = simulate(*args, **kwargs)
        inside.append(time.process_time() - began)
        return outcomes

    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder, mock.patch.object(in_simulation, "simulate", timed):
            inside.clear()
            began = time.process_time()
            evolve(experiment, folder, 1, jobs=1)
            took = time.process_time() - began
    return 100 * (1 - sum(inside) / took)


def workloads():
    keep_freed_memory()  # as khepera-evolve does
    with Rig() as rig:
        build_enki(rig)
        enki = float(rig.run(*CORE, "./enki", "infrared").stdout)
    yield Figure("Enki, infrared", enki / 1e6, "M/s")
    yield Figure("Judge: the paper's network", judged("proximity-explicit") / enki, "x Enki")
    yield Figure("  with a camera", judged("laplace-explicit") / enki, "x Enki")
    few, many = (judged("laplace-explicit", arena=cluttered(times, seed=2)) for times in (1, 10))
    yield Figure("  with a camera among two dozen obstacles", few / enki, "x Enki", at_least=3)
    yield Figure("    the cost of ten times the obstacles on ten times the floor", few / many, "times", at_most=2)
    large = judged("proximity-explicit", controller={"extra_neurons": 60})
    yield Figure("  with 64 interneurons", large / enki, "x Enki", at_least=1.6)
    mlp = judged("proximity-explicit", controller={"plugin": "mlp"})
    yield Figure("Judge: the default mlp", mlp / enki, "x Enki", at_least=10)
    yield Figure("rollout of avoid.net, 200 trials", rolled_out(200) / enki, "x Enki", at_least=2)
    yield Figure("  20 trials", rolled_out(20) / enki, "x Enki")
    for plugin in ("snn", "mlp"):
        changes = {"controller": {"plugin": plugin}, "search": {"algorithm": "cma", "generations": 150}}
        share = outside_the_simulator("proximity-explicit", **changes)
        yield Figure(f"CMA-ES of the default {plugin}: time outside the simulator", share, "%", at_most=50)


BENCHMARKS = (workloads,)

"""Each feature through each interface: cold and warm, and on inputs far from the usual."""

import random
import statistics
import time

import gymnasium
import numpy as np

import kheperad.gym  # noqa: F401 (registers the environments)
from benchmarks.report import Figure
from benchmarks.simulator import CORE, build_enki
from kheperad.client import read_source
from kheperad.evolve import Judge, assess, load_experiment
from tests.rig import ROOT, Rig


def seconds(call, *args, repeats=1, **kwargs):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        call(*args, **kwargs)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def cold():
    """With an empty cache."""
    for name, words in {
        "khepera-evolve run": ("khepera-evolve", "run", "--preset=laplace-explicit", "--out=run"),
        "kv on sim://": ("kv", ROOT / "examples/kv/avoid.net", 1, "-p", "sim://"),
    }.items():
        with Rig() as rig:
            rig.env["XDG_CACHE_HOME"] = str(rig.folder)
            began = time.perf_counter()
            assert "Compiling" in rig.run(*words).stderr
            yield Figure(f"first use: {name}", time.perf_counter() - began, "s", at_most=8)


def commands_at_size():
    genome, net = ROOT / "examples/vision.bin", ROOT / "examples/kv/avoid.net"
    run = "khepera-evolve", "run", "--preset=proximity-explicit", "--seed=1"
    with Rig() as rig:
        rig.run(*run, "--out=warm")
        for name, words in {
            "run, 12 generations": (*run, "--out=short"),
            "run, 5,000 generations": (*run, "--out=long", "--generations=5000"),
            "report, 12 generations": ("khepera-evolve", "report", "short"),
            "report, 5,000 generations": ("khepera-evolve", "report", "long"),
            "resume, 12 generations": ("khepera-evolve", "resume", "short"),
            "resume, 5,000 generations": ("khepera-evolve", "resume", "long"),
            "test of a genome, 200 trials": ("khepera-evolve", "test", genome),
            "test of a genome, 2,000 trials": ("khepera-evolve", "test", genome, "--trials=2000"),
            "test of a kv network, 200 trials": ("khepera-evolve", "test", net),
            "table1": ("khepera-evolve", "table1"),
            "genome show": ("kheperactl", "genome", "show", genome),
            "kv check": ("kv", "check", net),
        }.items():
            yield Figure(f"command: {name}", seconds(rig.run, *words), "s")


def clutter(count):
    draw = random.Random(count)
    spots = [[draw.uniform(100, 1900), draw.uniform(100, 1900)] for _ in range(2 * count)]
    boxes = [{"centre_mm": spot, "size_mm": [60, 90]} for spot in spots[:count]]
    posts = [{"centre_mm": spot, "radius_mm": 30} for spot in spots[count:]]
    return {"arena": {"width_mm": 2000, "height_mm": 2000, "boxes": boxes, "posts": posts}}


def python_at_size():
    for name, (preset, population, changes) in {
        "60 individuals": ("proximity-explicit", 60, {}),
        "7 individuals": ("proximity-explicit", 7, {}),
        "613 individuals": ("proximity-explicit", 613, {}),
        "64 interneurons": ("proximity-explicit", 61, {"controller": {"extra_neurons": 60}}),
        "plasticity": ("proximity-explicit", 61, {"controller": {"plasticity": 0.01}}),
        "20 obstacles": ("proximity-explicit", 61, clutter(10)),
        "vision": ("laplace-explicit", 61, {}),
        "vision, 20 obstacles": ("laplace-explicit", 61, clutter(10)),
    }.items():
        judge = Judge(load_experiment(preset, changes=changes), jobs=1)
        genomes = np.random.default_rng(1).integers(0, 2, (population, judge.bits))
        yield Figure(
            f"Judge.score, one core: {name}", population * 600 / seconds(judge.score, genomes, repeats=9) / 1e6, "M/s"
        )
    yield Figure(
        "assess, 200 trials", 1e3 * seconds(assess, read_source(ROOT / "examples/vision.bin"), repeats=5), "ms"
    )


def socket_calls():
    with Rig() as rig:
        _, daemon = rig.pair("--lockstep", realtime_priority=0)
        client, genome = daemon.client(), read_source(ROOT / "examples/proximity.bin")
        yield Figure("socket: status", 1e3 * seconds(client.status, repeats=99), "ms")
        yield Figure("socket: load", 1e3 * seconds(client.load, genome, repeats=9), "ms")
        yield Figure(
            "socket: evaluate, 62 s of a lockstep robot", 1e3 * seconds(client.evaluate, genome, repeats=5), "ms"
        )
        env = gymnasium.make("kheperad/Robot-v0", socket=daemon.socket)
        env.reset()
        yield Figure(
            "Gymnasium: a step of a lockstep robot", 1e3 * seconds(env.step, np.zeros(2, "f"), repeats=200), "ms"
        )


def vector_environment():
    """Whole episodes, with their resets."""
    with Rig() as rig:
        build_enki(rig)
        for robots in (1, 1024, 10_007):
            envs, rates, enki = gymnasium.make_vec("kheperad/Simulated-v0", robots), [], []
            actions = np.random.default_rng(0).uniform(-0.2, 1, (301, robots, 2)).astype(np.float32)
            envs.reset(seed=0)
            for _ in range(3):
                rates.append(
                    300 * robots / seconds(lambda e=envs, a=actions: [e.step(action) and 0 for action in a], repeats=3)
                )
                enki += [float(rig.run(*CORE, "./enki", "infrared").stdout)] if robots <= 1024 else []
            yield Figure(f"Gymnasium vector environment of {robots:,}", statistics.median(rates) / 1e6, "M/s")
            if enki:
                yield Figure(
                    "  over Enki's",
                    statistics.median(rates) / statistics.median(enki),
                    at_least=2 if robots > 1 else 0.05,
                )


def single_environment():
    """Whole episodes with their resets, through the wrappers that `gymnasium.make` adds."""

    def rate(name):
        env, actions = gymnasium.make(name), np.random.default_rng(0).uniform(-0.2, 1, (6000, 2)).astype(np.float32)

        def steps():
            env.reset(seed=0)
            for action in actions:
                if any(env.step(action)[2:4]):
                    env.reset()

        return len(actions) / seconds(steps, repeats=5)

    with Rig() as rig:
        build_enki(rig)
        pairs = [(rate("kheperad/Simulated-v0"), rig.run(*CORE, "./enki", "infrared").stdout) for _ in range(3)]
    ours, enki = (statistics.median(map(float, rates)) for rates in zip(*pairs, strict=True))
    yield Figure("Gymnasium, one robot", ours, "steps/s")
    yield Figure("  over Enki's", ours / enki, at_least=0.05)
    yield Figure("Gymnasium, one robot at the task light", rate("kheperad/Light-v0"), "steps/s")


BENCHMARKS = (cold, commands_at_size, python_at_size, socket_calls, vector_environment, single_environment)

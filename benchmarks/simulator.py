"""Whole generations through the command line, with storage on, on one core, beside Enki."""

import json
import os
import re
import shutil
import statistics
import time
from collections import defaultdict

import llvmlite.binding
import numba

from benchmarks.report import PEAK, Figure
from kheperad.api.registry import read_source
from kheperad.evolve import assess
from kheperad.sensors import camera, proximity
from kheperad.sim import cycles
from kheperad.sim.kernels.compiling import kernel as compiled
from kheperad_snn import kernel as snn
from tests.rig import ROOT, Rig

ROUNDS = 3
GENERATIONS = 3000
CORE = ("taskset", "-c", max(os.sched_getaffinity(0)))


def evolve(rig, preset, *flags, command="khepera-evolve"):
    """Seconds from start to exit, scored cycles, and peak memory in MB. Resets and retests are not counted."""
    shutil.rmtree(rig.folder / "run", ignore_errors=True)
    began = time.perf_counter()
    words = *CORE, command, "run", "--preset", preset, "--out", "run", "--seed", 5, "--jobs", 1, *flags
    memory = float(rig.run(*PEAK, *words).stderr.splitlines()[-1])
    took = time.perf_counter() - began
    settings = json.loads((rig.folder / "run/run.json").read_text())
    return took, settings["generations"] * settings["experiment"]["search"]["population"] * 600, memory


def build_enki(rig, *compiler_flags):
    rig.run("g++", "-O3", "-march=native", *compiler_flags, ROOT / "benchmarks/enki_bench.cpp", "-lenki", "-o", "enki")


def beside_enki(rig, label, targets, *compiler_flags):
    build_enki(rig, *compiler_flags)
    for (mode, preset), target in zip(
        {"infrared": "proximity-explicit", "camera": "laplace-explicit"}.items(), targets, strict=True
    ):
        evolve(rig, preset)
        rates = defaultdict(list)
        for _ in range(ROUNDS):
            rates["enki"].append(float(rig.run(*CORE, "./enki", mode).stdout) / 1e6)
            took, scored, _ = evolve(rig, preset, "--generations", GENERATIONS)
            rates["ours"].append(scored / took / 1e6)
        enki, ours = statistics.median(rates["enki"]), statistics.median(rates["ours"])
        yield Figure(f"{mode}{label}: Enki", enki, "M/s")
        yield Figure(f"  {preset}, start to exit", ours, "M/s")
        yield Figure("  ratio", ours / enki, at_least=target)


def throughput():
    with Rig() as rig:
        yield from beside_enki(rig, "", (10, 6))


def without_avx512():
    features = llvmlite.binding.get_host_cpu_features()
    features.update({name: False for name in features if "avx512" in name or "avx10" in name or "evex" in name})
    with Rig() as rig:
        rig.env |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features.flatten()}
        yield from beside_enki(rig, ", no AVX-512", (None, None), "-mno-avx512f")


def vectorised():
    """Counts the floating-point arithmetic in each kernel's machine code, on x86. What is scalar sets up constants."""
    assess(read_source(ROOT / "examples/vision.bin"), trials=1)
    sensors = {"infrared": proximity.sense, "camera": camera.sense_pixels}
    kernels = {name: compiled(cycles.SENSE)(function) for name, function in sensors.items()}
    for name, kernel in (kernels | {"body": cycles.run, "spiking network": snn.compiled(1)}).items():
        signature = kernel.nopython_signatures[0]
        fresh = numba.jit(signature, **kernel.targetoptions)(kernel.py_func)  # cached code cannot be inspected
        found = re.findall(
            r"^\s*v(?:add|sub|mul|div|sqrt|min|max)([ps])[sd]\s.*%([xyz])mm", fresh.inspect_asm(signature.args), re.M
        )
        wide = sum(packed == "p" and register != "x" for packed, register in found)
        yield Figure(f"{name}: arithmetic instructions that work on 8 or 16 robots", 100 * wide / len(found), "%")


def scaling():
    with Rig() as rig:
        evolve(rig, "proximity-explicit")
        yield Figure("12 generations, start to exit", evolve(rig, "proximity-explicit")[0], "s", at_most=2)
        took, _, memory = evolve(rig, "proximity-explicit", "--generations", 500)
        longer, _, more_memory = evolve(rig, "proximity-explicit", "--generations", 5000)
        wider = evolve(rig, "proximity-explicit", "--generations", 500, "--set", "search.population=600")[0]
        yield Figure("time for 5,000 generations over 500", longer / took, at_most=10)
        yield Figure("time for 600 individuals over 60", wider / took, at_most=10)
        yield Figure("memory for 5,000 generations less that for 500", more_memory - memory, "MB")


BENCHMARKS = (throughput, without_avx512, vectorised, scaling)

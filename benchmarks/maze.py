"""The maze beside Kheperax, how often each search solves it, and what the searches cost."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import classic
from benchmarks.report import Figure
from benchmarks.simulator import CORE
from kheperad.evolve import Elites, Judge, Progress, evolve, load_experiment
from kheperad.host import paths
from kheperad.tasks.classic.maze import GOAL_RADIUS_MM
from tests.rig import Rig

HERE = Path(__file__).parent
BATCH, STEPS, EVALUATIONS = 512, 250, 250_000
FIRST_SEED, SEEDS = int(os.environ.get("FIRST_SEED", 1000)), int(os.environ.get("SEEDS", 20))
ROUNDS = 3


def kheperax_python():
    """It needs an old JAX and numpy, so it has a virtual environment of its own."""
    folder, wanted = paths.cache_dir() / "kheperax", HERE / "kheperax/requirements.txt"
    python, installed = folder / "bin/python", folder / wanted.name
    if not installed.exists() or installed.read_bytes() != wanted.read_bytes():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "-r", wanted], check=True)
        shutil.copy(wanted, installed)
    return python


def steps_per_second(judge, genomes):
    """Every episode is simulated for all its steps, also after it has reached the goal."""
    seconds = []
    for _ in range(50):
        began = time.process_time()
        judge.evaluate(genomes)
        seconds.append(time.process_time() - began)
    return BATCH * STEPS / statistics.median(seconds)


def maze_speed():
    judge, peer = Judge(load_experiment("maze"), jobs=1), [*CORE, kheperax_python(), HERE / "kheperax/rate.py"]
    random, rates = np.random.default_rng(FIRST_SEED), []
    with tempfile.TemporaryDirectory() as folder:
        evolve(load_experiment("maze"), folder, FIRST_SEED)
        batches = random.uniform(-1, 1, (BATCH, judge.genes)), random.choice(Elites(folder).archive.genomes, BATCH)
    for _ in range(ROUNDS):
        theirs = float(subprocess.run(list(map(str, peer)), check=True, capture_output=True).stdout)
        rates.append([theirs, *(steps_per_second(judge, genomes) for genomes in batches)])
    theirs, *ours = np.median(rates, axis=0) / 1e6
    yield Figure("maze: Kheperax, 512 random networks", theirs, "M/s")
    for label, rate, target in zip(("random networks", "elites from all over the maze"), ours, (20, None), strict=True):
        yield Figure(f"  Judge.evaluate, 512 {label}", rate, "M/s")
        yield Figure("  ratio", rate / theirs, at_least=target)


class UntilTheGoal(Progress):
    reached = None

    def generation(self, generation):
        if generation.best > -GOAL_RADIUS_MM:
            self.reached = generation.generation
            raise StopIteration


def to_the_goal(algorithm, seed, more=None):
    """Evaluations and CPU seconds, or None if it is not reached."""
    population = load_experiment("maze").search.population
    changes = {"search": {"algorithm": algorithm, "generations": EVALUATIONS // population}} | (more or {})
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(StopIteration):
        began, progress = time.process_time(), UntilTheGoal()
        evolve(load_experiment("maze", changes=changes), folder, seed, jobs=1, progress=progress)
    return progress.reached and (progress.reached * population, time.process_time() - began)


def seeds_of(algorithm, label, more=None, at_least=None):
    to_the_goal("novelty", 0, more)  # so that no seed pays for imports
    reached = list(filter(None, (to_the_goal(algorithm, FIRST_SEED + k, more) for k in range(SEEDS))))
    yield Figure(f"{label}: of {SEEDS} seeds, at the goal in 250,000 evaluations", len(reached), at_least=at_least)
    if reached:
        evaluations, seconds = zip(*reached, strict=True)
        yield Figure("  evaluations to the goal, median", statistics.median(evaluations) / 1000, "thousand")
        yield Figure("  evaluations to the goal, most", max(evaluations) / 1000, "thousand")
        yield Figure("  CPU time to the goal, median", statistics.median(seconds), "s")
        yield Figure("  CPU time to the goal, most", max(seconds), "s")


def maze_seeds():
    yield from seeds_of("novelty", "novelty search", at_least=SEEDS)
    yield from seeds_of("map-elites", "MAP-Elites")
    yield from seeds_of("genetic", "fitness alone")


def maze_without_touching():
    for algorithm, label in ("novelty", "novelty search"), ("map-elites", "MAP-Elites"), ("genetic", "fitness alone"):
        yield from seeds_of(algorithm, f"no touch, {label}", {"task": {"options": {"touch_ends": True}}})


def maze_champions():
    seeds = range(FIRST_SEED, FIRST_SEED + min(5, SEEDS))
    runs, spiking = ([classic.run("maze", seed, changes) for seed in seeds] for changes in (None, classic.SPIKING))
    solved = 0
    for run in runs:
        with Rig() as rig:
            solved += sum(classic.through_daemon(rig, "maze", run.champion, [0]))
    yield Figure(f"maze: of {len(seeds)} champions, at the goal", sum(run.percent == 100 for run in runs))
    yield Figure("  through the daemon", solved)
    yield Figure("  spiking network: success in 200 trials, median", classic.median(spiking).percent, "%")
    yield Figure("  spiking network: slowest run", max(run.seconds for run in spiking), "s")


def search_costs():
    for preset, generations in ("maze", EVALUATIONS // load_experiment("maze").search.population), ("cylinder", 300):
        for algorithm in "cma", "novelty", "map-elites":
            with Rig() as rig:
                words = *CORE, sys.executable, HERE / "inside.py", "run", "--preset", preset, "--jobs=1"
                words += "--seed", FIRST_SEED, f"--set=search.algorithm={algorithm}"
                rig.run(*words, "--generations=1", "--out=compiled")
                done = rig.run(*words, "--generations", generations, "--out=run")
                inside, searching, whole = map(float, done.stderr.splitlines()[-1].split())
                stored = sum(file.stat().st_size for file in (rig.folder / "run").iterdir())
            yield Figure(f"{preset}, {algorithm}, {generations} generations: CPU time, start to exit", whole, "s")
            yield Figure("  outside the simulator", 100 * (1 - inside / whole), "%", at_most=50)
            yield Figure("  the same without start-up", 100 * (1 - inside / searching), "%")
            yield Figure("  stored", stored / 1e6, "MB", at_most=50)


BENCHMARKS = (maze_speed, maze_seeds, maze_without_touching, maze_champions, search_costs)

"""`transfer` on ten flawed robots in Enki, each behind a daemon, and scored from its true motion over the floor.

`python -m benchmarks.transfer` prints the table of docs/benchmarks.md. The fit and the preset were developed on
robots whose seeds are below 100. $ROBOTS makes a smaller check.
"""

import json
import multiprocessing
import os
import resource
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from benchmarks import enki
from benchmarks.report import Figure
from kheperad.api import Source, registry
from kheperad.evolve import evolve, load_experiment
from kheperad.evolve.search import genetic
from tests.rig import BIN

FIRST_SEED = int(os.environ.get("FIRST_SEED", 1000))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("ROBOTS", 10)))
PRESET, TRIALS = "proximity-robust", 96


@dataclass
class Row:
    seed: int
    fitness: float
    contacts: float
    simulated: float
    robot_minutes: float
    cpu_s: float
    unfitted: float
    unfitted_contacts: float
    papers: float
    papers_contacts: float

    def __str__(self):
        flaws = enki.flawed(self.seed)
        dead = ", ".join(str(k) for k in range(8) if not flaws[f"gain{k}"])
        slips = flaws.get("slip") or not (flaws.get("stall") or flaws.get("ground_speeds"))
        walls = ("held" if flaws.get("stall") else "slides") + ", slips" * bool(slips)
        cells = "{:.3f} ({:.1f}) | {:.3f} | {:.0f} min | {:.0f} s | {:.3f} ({:.1f}) | {:.3f} ({:.1f})"
        return f"| {dead} | {flaws['lag']:.2f} s | {walls} | {cells.format(*astuple(self)[1:])} |"


def in_enki(source, seed):
    """From starts that nothing else has used."""
    fitness, contacts = enki.scored(source, [enki.flawed(seed) | {"seed": 10_000 + k} for k in range(TRIALS)])
    return fitness.mean(), contacts.mean()


def papers_method(seed):
    """Its network, search and trials, on copies of the robot. It is told the true motion, which only helps it."""
    experiment, random = load_experiment("proximity-explicit"), np.random.default_rng(seed)
    encoding, search, epochs = experiment.encoding(), experiment.search, experiment.trial.epochs
    reset = registry.build(experiment.trial.reset_source, experiment.described_robot(), 0)
    fleet = enki.Fleet([enki.flawed(seed) | {"seed": k + 1} for k in range(search.population * epochs)])

    def ranked(genomes):
        seeds = random.integers(2**32, size=search.population * epochs, dtype=np.uint32)
        fitness, _ = fleet.trial(encoding.batch(genomes, seeds), encoding.needs, reset)
        return genomes[genetic.ranked(fitness.reshape(len(genomes), -1).mean(axis=1))]

    ranking = ranked(random.integers(2, size=(search.population, encoding.space.size), dtype=np.uint8))
    for _ in range(search.generations - 1):
        ranking = ranked(genetic.breed(ranking, search, random))
    return Source("champion", experiment.genome_file(ranked(ranking[:5])[0]))


def one_robot(seed, unfitted):
    with enki.behind_a_daemon(enki.flawed(seed)) as daemon, tempfile.TemporaryDirectory() as out:
        words = ["transfer", "--preset", PRESET, "--socket", daemon.socket, "--out", out, "--seed", str(seed)]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run([BIN / "khepera-evolve", *words, "--jobs=1", "--json"], capture_output=True, text=True)
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
        assert done.returncode == 0, done.stderr[-2000:]
        summary, champion = json.loads(done.stdout), registry.read_source(Path(out, "best.bin"))
    spent = summary["champion"]["simulated"]["fitness"], summary["robot_s"] / 60, cpu_s
    return Row(seed, *in_enki(champion, seed), *spent, *in_enki(unfitted, seed), *in_enki(papers_method(seed), seed))


def rows():
    enki.built()
    with tempfile.TemporaryDirectory() as out:
        evolve(load_experiment(PRESET), out, FIRST_SEED)
        unfitted = registry.read_source(Path(out, "best.bin"))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(one_robot, SEEDS, [unfitted] * len(SEEDS)))


def figures(table):
    yield Figure("transfer: lowest fitness in Enki", min(row.fitness for row in table), at_least=0.87)
    yield Figure("  most contacts", max(row.contacts for row in table), "a minute", at_most=1)
    yield Figure("  most robot time", max(row.robot_minutes for row in table), "min", at_most=30)
    yield Figure("  most CPU time", max(row.cpu_s for row in table), "s", at_most=300)
    yield Figure("  largest gap to the simulator", max(abs(row.fitness - row.simulated) for row in table), at_most=0.03)
    yield Figure("  lowest fitness with no fit", min(row.unfitted for row in table))
    yield Figure("  lowest fitness by the paper's method", min(row.papers for row in table))


def transfer():
    yield from figures(rows())


BENCHMARKS = (transfer,)

if __name__ == "__main__":
    table = rows()
    heading = "Dead sensors | Lag | At a wall | `transfer` | Simulated | Robot time | CPU | No fit | Paper's method"
    print(f"| {heading} |", "|---" * 9 + "|", *table, "", *figures(table), sep="\n")

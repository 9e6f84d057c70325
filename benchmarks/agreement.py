"""Scores the same genomes in the batch simulator, and through the daemon on a lockstep virtual robot."""

import tempfile
from dataclasses import dataclass

import numpy as np

from benchmarks.report import Figure
from kheperad.api import Source
from kheperad.evolve import evolve, load_experiment
from kheperad.evolve.experiment import conditions_for
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.evolve.scoring.rollouts import rollout
from tests.rig import Rig

ARENAS = 4


@dataclass
class Agreement:
    daemon: float
    simulator: float
    standard_error: float


def compare(rig, sources, epochs, scatter=True, trials=1000, arenas=ARENAS):
    """Each route averages over stripes of its own: the daemon over several virtual robots.

    With `scatter` the robot is put down at random before each reset, as in the simulator.
    """
    conditions = conditions_for(sources[0])
    camera, scores = conditions.robot.camera, [[] for _ in sources]
    for seed in range(arenas):
        robot = rig.robot("--lockstep", "--camera", camera, "--seed", seed, name=f"robot{scatter}{seed}")
        daemon = rig.daemon(robot, "--free-run", "--camera", camera, name=f"daemon{scatter}{seed}")
        for source, found in zip(sources, scores, strict=True):
            client = daemon.client()
            for epoch in range(epochs // arenas):
                robot.inject(*["scatter"] * scatter)
                found.append(client.evaluate(source, epochs=1, seed=seed * 1000 + epoch).fitness)
        daemon.process.terminate()
    for source, found in zip(sources, scores, strict=True):
        simulated = rollout(source, conditions, trials).fitness
        variance = max(np.var(found, ddof=1), simulated.var()) / len(found) + simulated.var() / trials
        yield Agreement(np.mean(found), simulated.mean(), np.sqrt(variance))


def routes():
    """The champion and every sixth of the last generation, from best to worst."""
    for preset in ("proximity-explicit", "laplace-explicit"):
        with tempfile.TemporaryDirectory() as folder, Rig() as rig:
            evolve(load_experiment(preset, changes={"search": {"generations": 40}}), folder, 1)
            run = RunDirectory(folder)
            sources = [Source("g", result.genome.encode(), preset) for result in run.last_population()[::6]]
            found = list(compare(rig, [*sources, run.best()], epochs=40))
            chained = list(compare(rig, [*sources, run.best()], epochs=20, scatter=False))
        gaps = np.array([a.daemon - a.simulator for a in found])
        span = f"{min(a.simulator for a in found):.2f} to {max(a.simulator for a in found):.2f}"
        yield Figure(f"{preset}, 11 genomes scoring {span}: daemon less simulator", gaps.mean())
        yield Figure("  largest difference", abs(gaps).max())
        errors = np.maximum([a.standard_error for a in found], 0.0005)
        yield Figure("  largest difference, in standard errors", abs(gaps / errors).max(), at_most=3)
        gaps = [a.daemon - a.simulator for a in chained]
        yield Figure("  daemon less simulator, if each epoch starts where the last ended", np.mean(gaps))


BENCHMARKS = (routes,)

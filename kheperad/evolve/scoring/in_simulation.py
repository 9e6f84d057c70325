"""Scores genomes in the simulator."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Controller, Physics
from kheperad.api.blocks import Batch, controller_of
from kheperad.api.errors import blaming
from kheperad.api.genome import Genomes
from kheperad.api.genome_file import as_text
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.scoring.rounds import Deliver, Result, Round
from kheperad.sensors.proximity import ring_of
from kheperad.sim.kernels.steps import batch_of
from kheperad.sim.outcomes import rehearse, simulate
from kheperad.sim.simulator import Episodes, Simulator, unplaced
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.conditions import Stream, stream
from kheperad.tasks.functions import OfACycle

EPISODES_AT_ONCE, RECORDED_AT_ONCE = 2048, 2**18
"""Of episodes, and of their cycles. These bound memory, however large the population."""


class SimulatedScorer:
    def __init__(self, experiment: Experiment, seed: int, task: CheckedTask, jobs: int = 1) -> None:
        self._trial, self._variation, self._seed = experiment.trial, experiment.variation, seed
        self._encoding = encoding = experiment.encoding(task)
        self._simulator = sim = Simulator(experiment, encoding.needs, task, jobs)
        paints = [stream(seed, Stream.STRIPES)]  # as on a virtual robot with that seed
        paints += [stream(seed, Stream.STRIPES, k) for k in range(1, self._variation.stripe_sets)]
        self._scenes = sim.scenes(paints, [stream(seed, Stream.SCENES)])
        Episodes(sim, self._scenes, unplaced(np.zeros(1, np.uint32)))  # a hopeless arena fails now, not in mid-run
        if encoding.step:
            rehearse(controller_of(encoding, encoding.from_reals(np.zeros((1, encoding.genes)))[0], 0), sim)

    def _luck(self, round_: Round, individuals: int) -> list[NDArray[Any]]:
        """For each individual and epoch: the controller's seed, then the arguments of `unplaced`."""
        random, varied = stream(self._seed, Stream.TRIALS, *round_.key), self._variation
        shape = (1 if varied.shared else individuals, round_.epochs)
        body_seeds, brain_seeds = random.integers(2**32, size=(2, *shape), dtype=np.uint32)
        luck = [brain_seeds, body_seeds, random.integers(varied.stripe_sets, size=shape)]
        luck += [random.uniform(*span, shape) for span in (varied.black, varied.white, varied.noise)]
        return [np.repeat(values, individuals, axis=0) for values in luck] if varied.shared else luck

    def _robots(self, round_: Round) -> list[Physics]:
        if not self._variation.varies_the_robot:
            return []
        robot, physics = self._simulator.robot, self._simulator.conditions.physics
        ring = ring_of(robot, physics) if robot.bearings_deg else None
        return self._variation.robots(physics, ring, round_.epochs, stream(self._seed, Stream.ROBOTS, *round_.key))

    def _controllers(self, genomes: Genomes, seeds: NDArray[np.uint32]) -> Batch | list[Controller]:
        with blaming():
            each = zip(np.repeat(genomes, len(seeds) // len(genomes), axis=0), seeds.tolist(), strict=True)
            return batch_of(self._encoding, genomes, seeds) or [controller_of(self._encoding, *pair) for pair in each]

    def score(self, round_: Round, genomes: Genomes, wanted: Sequence[int], deliver: Deliver) -> None:
        sim, scenes, period_s = self._simulator, self._scenes, self._trial.period_s
        luck, at_once = self._luck(round_, len(genomes)), EPISODES_AT_ONCE
        if sim.task.draws_scenes or self._variation.varies_the_robot:  # each epoch has its scene, stripes and robot
            draws = [stream(self._seed, Stream.SCENES, *round_.key, epoch) for epoch in range(round_.epochs)]
            scenes, luck[2] = (
                sim.scenes(draws, draws, self._robots(round_)),
                np.tile(np.arange(round_.epochs), (len(genomes), 1)),
            )
        if round_.describe or not isinstance(sim.task.task, OfACycle):
            at_once = min(at_once, RECORDED_AT_ONCE // self._trial.cycles(round_.seconds))
        at_once = max(1, at_once // round_.epochs)
        for first in range(0, len(wanted), at_once):
            rows = np.array(wanted[first : first + at_once])
            brain_seeds, *bodies = (values[rows].ravel() for values in luck)
            outcomes = simulate(
                *(sim, scenes, unplaced(*bodies), np.arange(len(brain_seeds)) % round_.epochs),
                functools.partial(self._controllers, genomes[rows], brain_seeds),
                *(round_.seconds, round_.give_up_below, ["descriptors"] * round_.describe),
            )
            totals = np.stack([outcomes.fitness, outcomes.cycles, outcomes.collisions, outcomes.reset_cycles])
            fitness, cycles, collisions, reset_cycles = totals.reshape(4, len(rows), -1).sum(2)
            figures = fitness / round_.epochs, (cycles + reset_cycles) * period_s, collisions * 60 / (cycles * period_s)
            texts = as_text(genomes[rows]) if round_.spells_genomes else [""] * len(rows)
            columns = zip(rows.tolist(), texts, *np.round(figures, 6).tolist(), strict=True)
            results = [
                Result(round_.generation, round_.purpose, row, genome, score, robot_s, round_.heat, rate)
                for row, genome, score, robot_s, rate in columns
            ]
            if outcomes.descriptors is not None:
                means = outcomes.descriptors.reshape(len(rows), round_.epochs, -1).mean(axis=1).round(6)
                for result, descriptor in zip(results, means.tolist(), strict=True):
                    result.descriptor = descriptor
            deliver(results)

"""Novelty search and MAP-Elites, on the archives of pyribs.

Both vary genomes as the genetic algorithm does, since pyribs' emitters have no bits, and keep random states that
could not be stored without it.
"""

import math

import numpy as np
from numpy.typing import NDArray
from ribs.archives import CVTArchive, GridArchive, ProximityArchive

from kheperad.api.genome import Genomes
from kheperad.evolve.search.archive import MOST_GRID_AXES, Archive, grid_side
from kheperad.evolve.search.genetic import breed, offspring, ranked
from kheperad.evolve.search.optimiser import Optimiser, Problem, Scored, State

REMEMBERED = 0.02
"""The share of each generation, the most novel, against which later behaviour is measured."""
MOST_REMEMBERED = 10_000
"""Beyond this every second one is forgotten, so that a generation's cost stays bounded."""


class MapElites(Optimiser):
    """After Mouret and Clune, 2015. Every elite is as likely a parent as any other."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._ranges, space = np.array(problem.ranges, float), problem.encoding.space
        axes, cells = len(self._ranges), problem.search.cells
        more = {"fitness": ((), float), "descriptor": ((axes,), float), "generation": ((), int)}
        shared = {"solution_dim": space.size, "solution_dtype": space.dtype, "extra_fields": more}
        if axes <= MOST_GRID_AXES:
            self._elites = GridArchive(dims=[grid_side(cells, axes)] * axes, ranges=[(0, 1)] * axes, **shared)
        else:
            centres = problem.random(0).random((cells, axes))
            self._elites = CVTArchive(centroids=centres, ranges=[(0, 1)] * axes, **shared)

    def _shares(self, descriptors: NDArray[np.float64]) -> NDArray[np.float64]:
        """Of their ranges, so that each number counts alike whatever its unit."""
        return np.asarray((descriptors - self._ranges[:, 0]) / np.ptp(self._ranges, axis=1))

    def _add(self, found: Scored | Archive, generations: NDArray[np.int64]) -> None:
        more = {"fitness": found.fitness, "descriptor": found.descriptors, "generation": generations}
        self._elites.add(found.genomes, found.merit, self._shares(found.descriptors).clip(0, 1), **more)

    def _archive(self) -> Archive:
        names = "index", "solution", "fitness", "objective", "descriptor", "generation"
        columns = self._elites.data(names, return_type="tuple")
        order = columns[0].argsort()  # pyribs' own order is not the same after a resume
        cells, genomes, fitness, merit, descriptors, generations = (column[order] for column in columns)
        return Archive(cells, genomes, fitness, merit, descriptors, generations, self._ranges, int(self._elites.cells))

    def ask(self, generation: int) -> Genomes:
        if generation == 1:
            return self._problem.first_generation()
        return self._children(self._problem.random(generation))

    def _children(self, random: np.random.Generator) -> Genomes:
        return offspring(self._archive().genomes, self._problem.search.population, self._problem.search, random)

    def tell(self, scored: Scored) -> None:
        self._add(scored, np.full(len(scored.genomes), scored.generation))

    def favourites(self, count: int) -> Genomes:
        archive = self._archive()
        return archive.genomes[ranked(archive.merit)[:count]]

    def coverage(self) -> float:
        return round(len(self._elites) / int(self._elites.cells), 6)

    def state(self) -> State:
        return self._archive().state()

    def restore(self, state: State) -> None:
        archive = Archive.of(state)
        assert archive
        self._add(archive, archive.generations)


class Novelty(MapElites):
    """After Lehman and Stanley, 2011: the genetic algorithm, ranked by the mean distance to the nearest behaviours
    that it remembers. Fitness steers nothing. The elites are kept only as the result."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._remember_only(np.zeros((0, len(self._ranges))))

    def _remember_only(self, shares: NDArray[np.float64]) -> None:
        neighbours, quick = self._problem.search.neighbours, {"balanced_tree": False, "compact_nodes": False}
        self._seen = ProximityArchive(
            solution_dim=0,
            measure_dim=len(self._ranges),
            k_neighbors=neighbours,
            novelty_threshold=0,
            kdtree_kwargs=quick,
        )
        self._remember(shares)

    def _remember(self, shares: NDArray[np.float64]) -> None:
        self._seen.add(np.zeros((len(shares), 0)), None, shares)

    def _children(self, random: np.random.Generator) -> Genomes:
        return breed(self._ranking, self._problem.search, random)

    def tell(self, scored: Scored) -> None:
        super().tell(scored)
        shares = self._shares(scored.descriptors)
        if self._seen.empty:
            self._remember(shares)
        order = ranked(self._seen.compute_novelty(shares))
        self._ranking: Genomes = scored.genomes[order]
        self._remember(shares[order[: math.ceil(REMEMBERED * len(order))]])
        if len(self._seen) > MOST_REMEMBERED:
            self._remember_only(self._seen.data("measures")[::2])

    def state(self) -> State:
        return {**super().state(), "ranking": self._ranking, "seen": self._seen.data("measures")}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._ranking = state["ranking"]
        self._remember(state["seen"])

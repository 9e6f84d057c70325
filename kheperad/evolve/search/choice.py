"""From an experiment's `[search]` table to its optimiser. A library is imported only for the search that uses it."""

import contextlib
import gc
import importlib.util
from collections.abc import Iterator, Sized

from kheperad.api.errors import KheperaError
from kheperad.evolve.experiment import Experiment, Search
from kheperad.evolve.search.genetic import Genetic
from kheperad.evolve.search.optimiser import Optimiser, Problem
from kheperad.tasks.checked import CheckedTask, TaskFailed
from kheperad.tasks.readings import prepare


def refuse_without_library(search: Search) -> None:
    if search.keeps_archive and importlib.util.find_spec("ribs") is None:
        raise KheperaError(
            f'search.algorithm = "{search.algorithm}" needs pyribs. Install the extra `qd`: pip install "kheperad[qd]"'
        )


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """pyribs imports pandas, scipy and scikit-learn, and none of what they make is garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def optimiser_for(problem: Problem) -> Optimiser:
    refuse_without_library(search := problem.search)
    if search.keeps_archive:
        with _without_garbage_collection():
            from kheperad.evolve.search.diversity import MapElites, Novelty

        return Novelty(problem) if search.algorithm == "novelty" else MapElites(problem)
    if search.algorithm == "cma":
        from kheperad.evolve.search.cma import Cma

        return Cma(problem)
    return Genetic(problem)


def descriptor_ranges(experiment: Experiment, task: CheckedTask, on_robots: bool) -> list[tuple[float, float]]:
    """Empty for a search that needs none. Refuses a descriptor that cannot be had."""
    search, arena = experiment.search, experiment.arena
    if not search.keeps_archive:
        return []
    needs = f'search.algorithm = "{search.algorithm}" needs'
    if on_robots and not prepare(task, experiment.described_robot(), experiment.trial, (), ["descriptor"], arena):
        raise KheperaError(
            f"{needs} a descriptor, and that of the task {task.name} uses what only a simulator knows, such as the "
            "pose. Give the task a `descriptor` of the robot's own sensors."
        )
    last_place = () if task.task.defines("descriptor") else [(0.0, arena.width_mm), (0.0, arena.height_mm)]
    if not (ranges := search.descriptor_ranges or task.task.descriptor_ranges or last_place):
        raise KheperaError(
            f"{needs} the lowest and highest value of each number in the descriptor of the task {task.name}. "
            "Give them as in search.descriptor_ranges = [[0, 1], [-80, 80]]."
        )
    try:
        return list(
            Search(descriptor_ranges=tuple((float(low), float(high)) for low, high in ranges)).descriptor_ranges
        )
    except (TypeError, ValueError) as error:
        raise KheperaError(
            f"the task {task.name}: `descriptor_ranges` must be like [(0, 1), (-80, 80)]: {error}"
        ) from error


def check_descriptor(descriptor: Sized, ranges: Sized) -> None:
    if len(descriptor) != len(ranges):
        raise TaskFailed(
            f"the task's descriptor has {len(descriptor)} numbers, but `descriptor_ranges` has {len(ranges)}. "
            "Give a lowest and a highest value for each number."
        )

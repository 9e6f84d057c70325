"""Refuses a setting that would change nothing, since its user would believe that it had."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kheperad.api import Bits
from kheperad.api.errors import KheperaError
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.variation import OF_THE_RING

IN_A_TEST = {
    "controller": "a controller's own file or --option says what it is",
    "search": "a test does not search",
    "variation": "only training is varied",
    "trial.epochs": "a trial is one epoch, and --trials says how many",
}


def in_a_test(experiment: Experiment, on_a_robot: bool) -> dict[str, str]:
    idle = IN_A_TEST | ({"trial.fitness": "the task gives the fitness"} if experiment.task else {})
    return idle | (dict.fromkeys(("physics", "robot"), "it is for simulation") if on_a_robot else {})


def in_a_run(experiment: Experiment, on_robots: bool = False) -> dict[str, str]:
    """Keys or whole tables, each with the reason why it does nothing."""
    search, idle = experiment.search, dict[str, str]()
    if search.algorithm == "cma":
        unused = "crossover", "mutation", "elite", *(() if search.saver else ("parents",))
        idle |= {f"search.{name}": 'it is for search.algorithm = "genetic"' for name in unused}
    elif isinstance(experiment.encoding().space, Bits):
        idle["search.sigma"] = 'it is for search.algorithm = "cma", and for real numbers'
    if search.algorithm == "map-elites":
        idle |= dict.fromkeys(("search.parents", "search.elite"), "every elite in the archive is a parent, and stays")
    if search.algorithm != "novelty":
        idle["search.neighbours"] = 'it is for search.algorithm = "novelty"'
    if not search.keeps_archive:
        idle |= dict.fromkeys(
            ("search.cells", "search.descriptor_ranges"), "only novelty and map-elites have an archive"
        )
    if on_robots or (search.algorithm == "genetic" and isinstance(experiment.encoding().space, Bits)):
        idle["search.keep_all"] = "this run keeps every result in any case"
    if experiment.task:
        idle["trial.fitness"] = "the task gives the fitness"
    if on_robots:
        idle |= dict.fromkeys(("variation", "search.collision_penalty"), "it is for simulation")
    if "pixels" not in experiment.encoding().needs.sensors:
        idle |= {f"variation.{name}": "the controller uses no camera" for name in ("stripe_sets", "black", "white")}
    if "proximity" not in experiment.encoding().needs.sensors:
        idle |= {f"variation.{name}": "the controller uses no infrared" for name in OF_THE_RING}
    return idle


def _keys(tables: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in tables.items():
        yield from _keys(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [prefix + key]


def refuse(changes: Mapping[str, Any], uses: Sequence[Mapping[str, str]]) -> None:
    """A change must count in at least one of its uses."""
    for key in _keys(changes):
        reasons = [idle.get(key) or idle.get(key.partition(".")[0]) for idle in uses]
        if all(reasons):
            raise KheperaError(f"{key} would change nothing here: {reasons[0]}. Leave it out.")

"""An experiment: a preset, a TOML file and changes, in that order."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from kheperad.api import Encoding, Plugin, Source, registry
from kheperad.api.errors import KheperaError, blaming, unknown
from kheperad.api.genome import Genome
from kheperad.api.genome_file import GenomeFile
from kheperad.api.settings import convert, merged, read_toml
from kheperad.evolve.variation import Chance, Variation
from kheperad.robots.hardware import Hardware
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.conditions import Conditions

MOST_GENES_IN_A_POPULATION = 10**8
SAVER_GENERATIONS = 26
"""Its generations cost a quarter as much and achieve less, so by default there are more."""


class Search(Struct, frozen=True, forbid_unknown_fields=True):
    """How genomes are proposed, and how the champion is chosen."""

    generations: Annotated[int, Meta(ge=1, le=10**7)] = 12
    """How many generations to run. The first is random."""
    population: Annotated[int, Meta(ge=2, le=100_000)] = 60
    """How many individuals a generation has."""
    algorithm: Literal["genetic", "cma", "novelty", "map-elites"] = "genetic"
    """`genetic`, `cma`, `novelty` or `map-elites`."""
    sigma: Annotated[float, Meta(gt=0, le=2)] = 0.3
    """CMA-ES's first step size, and how far a mutation moves a real number."""
    saver: bool = False
    """Save robot time: end hopeless epochs early, and give a second epoch only to the best."""
    collision_penalty: Annotated[float, Meta(ge=0)] = 0.0
    """In simulation, selection subtracts this for each collision per minute. The stored fitness does not."""
    parents: Annotated[int, Meta(ge=1)] | None = None
    """How many of the best individuals breed. Default: a quarter of the population."""
    crossover: Chance = 0.1
    """The chance that a pair of parents swap parts of their genomes."""
    mutation: Chance = 0.05
    """The chance that each gene of a child is changed."""
    elite: Annotated[int, Meta(ge=0)] = 1
    """How many of the best individuals pass unchanged to the next generation."""
    finalists: Annotated[int, Meta(ge=1, le=1000)] | None = None
    """How many individuals are retested to choose the champion. Default: 24 in simulation, 5 on a robot."""
    retest_epochs: Annotated[int, Meta(ge=1, le=1000)] | None = None
    """How many epochs a retest has. Default: 32 in simulation, 6 on a robot."""
    cells: Annotated[int, Meta(ge=2, le=100_000)] = 2500
    """How many cells the archive has. A grid has as near to this many as it can."""
    neighbours: Annotated[int, Meta(ge=1, le=1000)] = 15
    """Novelty is the mean distance to this many nearest descriptors."""
    descriptor_ranges: tuple[tuple[float, float], ...] = ()
    """The lowest and highest value of each number in a descriptor. Default: the task's."""
    keep_all: bool = False
    """Write every individual to results.jsonl, however long the run is."""

    def __post_init__(self) -> None:
        if not all(0 < high - low < math.inf for low, high in self.descriptor_ranges):
            raise ValueError("each of descriptor_ranges is a lowest value, then a higher one")
        if self.saver and self.keeps_archive:
            raise ValueError("the saver cuts epochs short, so their descriptors could not be compared. Leave it out")
        if self.parent_count > self.population:
            raise ValueError(f"{self.parents} parents cannot be chosen from a population of {self.population}")
        if self.algorithm == "cma" and self.population < 5:
            raise ValueError("CMA-ES needs a population of 5 or more")
        if self.elite >= self.population:
            raise ValueError("elite must be smaller than population")

    @property
    def keeps_archive(self) -> bool:
        return self.algorithm in ("novelty", "map-elites")

    @property
    def parent_count(self) -> int:
        return self.parents or max(1, self.population // 4)


class Experiment(Conditions, frozen=True):
    """All the settings of a run: its task, controller, search, robot and arena."""

    controller: dict[str, Any] = msgspec.field(default_factory=dict)
    """`plugin`, and that plugin's parameters."""
    search: Search = Search()
    variation: Variation = Variation()

    def encoding(self, task: CheckedTask | None = None) -> Encoding:
        """`task` is the one that replaces the experiment's, if any does."""
        parameters = dict(self.controller)
        if "plugin" not in parameters:
            raise KheperaError("the experiment needs a preset, or a [controller] table that names a plugin.")
        plugin, robot = registry.named(str(parameters.pop("plugin"))), self.described_robot(task or self.checked_task())
        with blaming():
            encoding = plugin.encoding(parameters, robot)
        if encoding.space.size * self.search.population > MOST_GENES_IN_A_POPULATION:
            raise KheperaError(f"a population is limited to {MOST_GENES_IN_A_POPULATION:,} genes in all.")
        if self.search.keeps_archive and encoding.space.size * self.search.cells > MOST_GENES_IN_A_POPULATION:
            raise KheperaError(f"an archive is limited to {MOST_GENES_IN_A_POPULATION:,} genes: lower search.cells.")
        return encoding

    def genome_file(self, genome: Genome, origin: Mapping[str, Any] = {}, task: CheckedTask | None = None) -> bytes:
        """It holds this experiment too, as the conditions to test it under."""
        task, tables = task or self.checked_task(), self.tables()
        (tables["task"] or {}).pop("folder", None)
        encoding, origin = self.encoding(task), {**origin, "experiment": tables}
        genome = genome.astype(encoding.space.dtype)
        with blaming():
            own = encoding.file(genome, origin)
        return own or bytes(GenomeFile.of(self.controller, encoding, self.described_robot(task), genome, origin))

    def genome_in(self, source: Source, task: CheckedTask | None = None) -> Genome:
        """Refuses one of another network."""
        ours = self.encoding(task)
        found = registry.evolved(source, self.described_robot())
        if found is None and (own := ours.genome(source)) is not None:
            return own
        if found is None or found.file.plugin != self.controller["plugin"]:
            raise KheperaError(f"{source.name}: is not a genome of the plugin {self.controller['plugin']}.")
        given = {key: value for key, value in self.controller.items() if key != "plugin"}
        if (found.encoding.parameters or found.file.network) != (ours.parameters or given):
            raise KheperaError(f"{source.name}: its network is not this experiment's: {found.file.network}.")
        return found.genome

    def tables(self) -> dict[str, Any]:
        tables: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return tables


def preset_tables(name: object) -> Mapping[str, Any]:
    if str(name).lower() not in (presets := registry.presets()):
        raise KheperaError(unknown("preset", str(name), presets))
    return presets[str(name).lower()]


def load_experiment(
    preset: str | None = None,
    file: str | Path | None = None,
    changes: Mapping[str, Any] | None = None,
    base: Mapping[str, Any] | None = None,
) -> Experiment:
    """Make an `Experiment` from a preset, a TOML file and changes. Each wins over the one before.

    A file may name its own `preset`. `base` stands in if there is none.
    """
    tables = read_toml(Path(file)) if file else {}
    named = tables.pop("preset", None)
    start = preset_tables(preset or named) if preset or named else base or {}
    where = f"{file or preset or 'the experiment'}{' with its changes' if changes else ''}"
    folder = Path(file).parent if file and not _names_task(changes or {}) else None
    is_named = _names_task(tables) or _names_task(changes or {})
    if isinstance(robot := merged(tables, changes or {}).get("robot"), Mapping) and "model" in robot:
        start = for_model(start, robot["model"])
    tables = _changed(_changed(start, tables), changes or {})
    if convert(tables, Experiment, where).search.saver:
        tables = merged({"search": {"generations": SAVER_GENERATIONS}}, tables)
    experiment = convert(tables, Experiment, where)
    if experiment.task and is_named:  # a task that only `base` names is never read, since that may be a genome's
        experiment = msgspec.structs.replace(experiment, task=experiment.task.read(folder))
    return experiment


def conditions_for(
    source: Source, file: str | Path | None = None, changes: Mapping[str, Any] | None = None
) -> Experiment:
    """Those of the source's preset if it has one, else those that the controller was made for."""
    return load_experiment(source.preset, file, changes, registry.experiment(source))


def for_model(tables: Mapping[str, Any], model: object) -> Mapping[str, Any]:
    """Another model does not inherit the choice between a Khepera's infrared curves."""
    robot, physics = tables.get("robot"), tables.get("physics")
    own = robot.get("model", Hardware().model) if isinstance(robot, Mapping) else Hardware().model
    if str(model).lower() == own or not isinstance(physics, Mapping):
        return tables
    return {**tables, "physics": {key: value for key, value in physics.items() if key != "infrared"}}


def _names_task(tables: Mapping[str, Any]) -> bool:
    return isinstance(task := tables.get("task"), Mapping) and "name" in task


def _changed(tables: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Another task or plugin does not inherit the settings of the one that it replaces."""
    tables, task, controller = dict(tables), tables.get("task"), tables.get("controller")
    if _names_task(changes) and isinstance(task, Mapping):
        is_same = task.get("name") == changes["task"]["name"]
        tables["task"] = {"options": task.get("options", {})} if is_same else {}
    plugin = other.get("plugin") if isinstance(other := changes.get("controller"), Mapping) else None
    if isinstance(controller, Mapping) and plugin not in (None, controller.get("plugin")):
        tables["controller"] = registry.plugins().get(str(controller.get("plugin")), Plugin()).handed_on(controller)
    return merged(tables, changes)

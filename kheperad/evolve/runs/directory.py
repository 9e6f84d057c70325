"""A run directory. run.json, results.jsonl and search.npz are the record; every other file can be made from them."""

import contextlib
import fcntl
import itertools
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from kheperad.api import Source
from kheperad.api.errors import KheperaError
from kheperad.api.settings import convert, merged, read_bytes
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.runs.checkpoint import Checkpoint, read_checkpoint
from kheperad.evolve.runs.journal import read_results
from kheperad.evolve.scoring.rounds import Result
from kheperad.host.files import UNFINISHED, write_whole
from kheperad.tasks import fingerprint
from kheperad.tasks.episode import Fitness
from kheperad.tasks.loading import OwnTask, checked

FORMAT = 2


def name_of(fitness: Fitness | None) -> str | None:
    return None if fitness is None else getattr(fitness, "__name__", "unnamed")


class Summary(Struct, frozen=True):
    """summary.json"""

    name: str
    seed: int
    generations: int
    mean: float
    best: float
    """Of the last generation, and mostly luck."""
    retest: float
    """Of best.bin, in epochs that played no part in choosing it."""
    retest_epochs: int
    robot_s: float
    simulated: bool


class Settings(Struct, frozen=True):
    """run.json"""

    format: int
    version: str
    """Of the kheperad that began the run."""
    name: str
    seed: int
    generations: int
    experiment: dict[str, Any]
    sockets: list[str]
    """Empty for a run in simulation."""
    fitness_function: str | None = None
    """The name of a user's own."""
    first_population: list[str] | None = None
    reference: str | None = None
    fitness_fingerprint: str | None = None
    """Of the values that a user's own function gives."""
    model: str | None = None
    """Of the robots, as their daemons reported it."""
    own_task: str | None = None
    """The name of one that was passed from Python."""
    task_fingerprint: str | None = None
    task_folder: str | None = None
    """Of a task in a file, as seen from the run's directory, so that the two can be moved together."""
    started_from: str | None = None
    """Where `first_population` was taken from."""

    @property
    def own_function(self) -> str | None:
        """The name of a fitness function or task that was passed from Python."""
        return self.fitness_function or self.own_task

    def refuse_another_task(self, task: OwnTask | None, where: object) -> None:
        if self.own_task is None and task is not None:
            raise KheperaError(f"{where}: this run was begun without `task=`, and takes no other task.")
        if self.own_task and task is None:
            raise KheperaError(
                f"{where}: this run needs its own task, {self.own_task}. Pass it from Python, as `task=`."
            )
        if task is not None and fingerprint.of_task(checked(task).task) != self.task_fingerprint:
            raise KheperaError(
                f"{where}: this task is not the run's, {self.own_task}. Restore its code and the variables that it "
                "reads, or begin a new run with start_from."
            )

    def refuse_another(self, fitness: Fitness | None, where: object) -> None:
        """Unless it is the run's own fitness function."""
        name, stored = self.fitness_function, self.fitness_fingerprint
        if name is None and fitness is not None:
            raise KheperaError(f"{where}: this run has its experiment's fitness, and takes no other.")
        if name is not None and (fitness is None or (stored is None and name_of(fitness) != name)):
            raise KheperaError(f"{where}: this run needs its own fitness function, {name}. Pass it from Python.")
        if fitness and stored not in (None, fingerprint.of_values(fitness)):
            raise KheperaError(
                f"{where}: this fitness function gives other values than the run's, {name}. Restore its code and "
                "the variables that it reads, or begin a new run with start_from."
            )

    @property
    def check(self) -> int:
        """Covers what may not change in mid-run."""
        fixed = [self.seed, self.experiment, self.fitness_function, self.first_population, self.reference]
        fixed += [self.own_task, self.task_fingerprint] if self.own_task else []
        return zlib.crc32(msgspec.json.encode([*fixed, bool(self.sockets)], order="sorted"))


class RunDirectory:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.settings_file, self.results_file = self.path / "run.json", self.path / "results.jsonl"
        self.generations_file, self.best_file = self.path / "generations.csv", self.path / "best.bin"
        self.summary_file = self.path / "summary.json"
        self.checkpoint_file, self.archive_file = self.path / "search.npz", self.path / "archive.csv"

    def refuse_if_occupied(self) -> None:
        if self.settings_file.exists():
            raise KheperaError(f"{self.path}: already holds a run. Go on with `khepera-evolve resume`, or use another.")
        leftovers = self.path.iterdir() if self.path.is_dir() else filter(Path.exists, [self.path])
        # A run that was killed while being set up leaves only these.
        ours = (self.results_file, self.path / f"run.json{UNFINISHED}")
        if any(file not in ours or (file == self.results_file and file.stat().st_size) for file in leftovers):
            raise KheperaError(f"{self.path}: exists, and is not an empty directory. Choose another.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise KheperaError(f"{self.path}: another khepera-evolve is working in it.") from error
            yield
        finally:
            os.close(descriptor)

    def withdraw_if_empty(self) -> None:
        """So that the same command can be given again."""
        if not self.results_file.stat().st_size:
            for file in (self.settings_file, self.generations_file, self.results_file):
                file.unlink(missing_ok=True)

    def store_settings(self, settings: Settings) -> None:
        text = msgspec.json.format(msgspec.json.encode(settings)) + b"\n"
        write_whole(self.settings_file, text, durable=bool(settings.sockets))

    def settings(self) -> Settings:
        if not self.settings_file.exists():
            if (self.path / "transfer.json").exists():
                raise KheperaError(f"{self.path}: is a transfer. Name one of its runs, as in {self.path / 'search-1'}.")
            raise KheperaError(f"{self.path}: holds no run, since it has no run.json.")
        try:
            stored = msgspec.json.decode(read_bytes(self.settings_file, 2**27), type=dict[str, Any])
            if stored.get("format", FORMAT) not in range(1, FORMAT + 1):
                raise KheperaError(f"{self.path}: has format {stored['format']}; this release reads up to {FORMAT}.")
            settings = msgspec.convert(stored, Settings)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise KheperaError(f"{self.settings_file}: damaged: {error}. Nothing was overwritten.") from error
        if not self.results_file.is_file():
            raise KheperaError(f"{self.path}: damaged: results.jsonl is missing. Nothing was overwritten.")
        return settings

    def experiment(self, settings: Settings, read_task: bool = True) -> Experiment:
        """A task in the user's file is looked for, and refused if it has changed."""
        tables = merged(settings.experiment, {"search": {"generations": settings.generations}})
        experiment = convert(tables, Experiment, str(self.settings_file))
        return self.with_its_task(experiment, settings) if read_task else experiment

    def with_its_task(self, experiment: Experiment, settings: Settings) -> Experiment:
        if experiment.task is None:
            return experiment
        beside = (self.path / (settings.task_folder or "")).resolve()
        folders = beside, Path((settings.experiment.get("task") or {}).get("folder", "")), Path.cwd()
        return msgspec.structs.replace(experiment, task=experiment.task.found_in(folders))

    def results(self) -> Iterator[Result]:
        return read_results(self.results_file, self.settings().check)

    def checkpoint(self) -> Checkpoint | None:
        return read_checkpoint(self.checkpoint_file, self.settings().check)

    def last_population(self) -> list[Result]:
        """Of the last whole generation, best first."""
        size, whole = self.experiment(self.settings(), read_task=False).search.population, []
        scored = (result for result in self.results() if result.purpose == "search" and result.heat == 0)
        for _, generation in itertools.groupby(scored, lambda result: result.generation):
            if len(results := list(generation)) == size:
                whole = results
        if (stored := self.checkpoint()) and (not whole or stored.standing.last.generation > whole[0].generation):
            whole = stored.standing.population
        if not whole:
            raise KheperaError(f"{self.path}: no generation is finished yet.")
        return sorted(whole, key=lambda result: (-result.fitness, result.individual))

    def summary(self) -> Summary | None:
        """None until the run has ended. One that is being made longer still holds its earlier summary."""
        try:
            summary = msgspec.json.decode(self.summary_file.read_bytes(), type=Summary)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            return None
        return summary if summary.generations == self.settings().generations else None

    def best(self) -> Source | None:
        ended = self.summary() and self.best_file.exists()
        return Source(str(self.best_file), read_bytes(self.best_file)) if ended else None

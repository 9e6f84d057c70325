"""A run of evolution, from its first generation to its champion.

Resuming is running again, from the checkpoint if there is one: rounds that are in the journal are read back
instead of scored.
"""

import contextlib
import functools
import os
import secrets
import shlex
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kheperad import __version__
from kheperad.api import Source
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Genomes
from kheperad.api.genome_file import as_text, from_text
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.runs.checkpoint import Checkpoint, Standing, read_checkpoint
from kheperad.evolve.runs.curves import HEADER, Curves
from kheperad.evolve.runs.directory import FORMAT, RunDirectory, Settings, Summary, name_of
from kheperad.evolve.runs.elites import as_csv
from kheperad.evolve.runs.inherited import inherited
from kheperad.evolve.runs.journal import Journal
from kheperad.evolve.runs.progress import Generation, Progress
from kheperad.evolve.scoring.judge import make_scorer
from kheperad.evolve.scoring.rounds import Fleet, NoRobotLeft, Result, Round
from kheperad.evolve.search import saver
from kheperad.evolve.search.archive import Archive
from kheperad.evolve.search.choice import check_descriptor, descriptor_ranges, optimiser_for
from kheperad.evolve.search.genetic import ranked
from kheperad.evolve.search.optimiser import Optimiser, OtherGenomes, Problem, Scored
from kheperad.host import clock
from kheperad.host.files import write_whole
from kheperad.tasks import fingerprint
from kheperad.tasks.checked import CheckedTask, TaskFailed
from kheperad.tasks.episode import Fitness
from kheperad.tasks.functions import OfACycle
from kheperad.tasks.loading import OwnTask

JOURNAL_BYTES, LINE_BYTES = 10**7, 200
"""A simulated search that has checkpoints writes about so much to its journal. A line has so much beside its genome."""
CHECKPOINT_S = 5.0
"""Between checkpoints in simulation, so at most this much work is done again after a crash."""
WORK_PER_CHECKPOINT = 20
"""They are further apart if writing one takes over a twentieth of that."""


def evolve(
    experiment: Experiment,
    out: str | Path,
    seed: int | None = None,
    *,
    name: str = "experiment",
    sockets: Sequence[str | Path] = (),
    fitness: Fitness | None = None,
    task: OwnTask | None = None,
    start_from: str | Path | None = None,
    reference: Source | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    began: float | None = None,
) -> Summary:
    """Run an experiment, and store its results in a directory.

    Simulates, unless given the control sockets of daemons. `fitness` or `task` replaces the experiment's.

    A robot that anyone stops after `began`, on `kheperad.host.clock` and by default now, is not moved.
    """
    began = clock.now() if began is None else began
    directory, progress = RunDirectory(out), progress or Progress()
    directory.refuse_if_occupied()
    checked = experiment.checked_task(fitness, task)
    if fitness or task:
        experiment = replace(experiment, task=None)
    if sockets:
        from kheperad.evolve.scoring.on_robots import fitted_to_robots

        experiment = fitted_to_robots(experiment, _absolute(sockets), checked)
    tables, folder = experiment.tables(), experiment.task.folder if experiment.task else None
    settings = Settings(
        format=FORMAT,
        version=__version__,
        name=name,
        seed=secrets.randbits(32) if seed is None else seed,
        generations=tables["search"].pop("generations"),
        experiment=tables,
        sockets=_absolute(sockets),
        fitness_function=name_of(fitness),
        first_population=inherited(Path(start_from), experiment, checked) if start_from else None,
        started_from=str(start_from) if start_from else None,
        reference=as_text(experiment.genome_in(reference, checked)[None])[0] if reference else None,
        model=experiment.described_robot().model if sockets else None,
        own_task=checked.name if task else None,
        task_fingerprint=fingerprint.of_task(checked.task) if task else None,
        task_folder=folder and os.path.relpath(Path(folder).resolve(), directory.path.resolve()),
    )
    run = _Run(directory, settings, checked, fitness, jobs, progress, began)
    directory.path.mkdir(parents=True, exist_ok=True)
    with directory.locked():
        directory.refuse_if_occupied()
        try:
            return run.finish()
        except TaskFailed:
            directory.withdraw_if_empty()
            raise


def resume(
    out: str | Path,
    *,
    generations: int | None = None,
    sockets: Sequence[str | Path] = (),
    fitness: Fitness | None = None,
    task: OwnTask | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    began: float | None = None,
) -> Summary:
    """Go on with a run that was interrupted. It can also make a run longer, or move it to other robots."""
    began = clock.now() if began is None else began
    directory, progress = RunDirectory(out), progress or Progress()
    settings = directory.settings()
    settings.refuse_another(fitness, out)
    settings.refuse_another_task(task, out)
    checked = directory.experiment(settings).checked_task(fitness, task)
    if sockets and not settings.sockets:
        raise KheperaError(f"{out}: is a simulated run. Begin a run on the robot with --start-from {out}.")
    if (generations or settings.generations) < settings.generations:
        raise KheperaError(f"{out}: is set to {settings.generations} generations, and can only be made longer.")
    settings = replace(
        settings, generations=generations or settings.generations, sockets=_absolute(sockets) or settings.sockets
    )
    with directory.locked():
        return _Run(directory, settings, checked, fitness, jobs, progress, began).finish()


def _absolute(sockets: Sequence[str | Path]) -> list[str]:
    return list(dict.fromkeys(str(Path(socket).absolute()) for socket in sockets))


class _Run:
    def __init__(
        self,
        directory: RunDirectory,
        settings: Settings,
        task: CheckedTask,
        fitness: Fitness | None,
        jobs: int | None,
        progress: Progress,
        began: float,
    ) -> None:
        """Checks all that it can, and writes nothing."""
        self._directory, self._settings, self._progress = directory, settings, progress
        self._experiment = directory.experiment(settings, read_task=False)
        self._task = task
        self._encoding, self._search = self._experiment.encoding(self._task), self._experiment.search
        self._finalists = self._search.finalists or (5 if settings.sockets else 24)
        self._retest_epochs = self._search.retest_epochs or (6 if settings.sockets else 32)
        first = self._genomes(settings.first_population) if settings.first_population else None
        ranges = descriptor_ranges(self._experiment, task, on_robots=bool(settings.sockets))
        self._problem = Problem(self._search, self._encoding, settings.seed, first, ranges)
        fleet = Fleet(settings.sockets, settings.model, began)
        self._scorer = make_scorer(self._experiment, settings.seed, fleet, self._task, jobs, progress.note)
        self._settings = replace(settings, fitness_fingerprint=fingerprint.of_values(fitness) if fitness else None)
        self._bar: float | None = None
        if isinstance(of_cycle := self._task.task, OfACycle):  # only then is it known what standing still scores
            self._bar = saver.give_up_below(of_cycle.function(0.0, 0.0, 0.0))
        self._robot_s, self._has_stored_settings = 0.0, False
        if not directory.settings_file.exists():  # a run that has ended opens without its search's library
            self._optimiser  # noqa: B018

    @functools.cached_property
    def _optimiser(self) -> Optimiser:
        return optimiser_for(self._problem)

    def finish(self) -> Summary:
        settings, trial = self._settings, self._experiment.trial
        self._directory.results_file.touch()
        self._journal = Journal(
            self._directory.results_file,
            settings.check,
            durable=bool(settings.sockets),
            groups_bits=settings.format > 1,
        )
        with contextlib.closing(self._journal):
            stored = read_checkpoint(self._directory.checkpoint_file, settings.check)
            if stored and stored.standing.journal_lines > self._journal.lines:
                stored = None  # results were deleted from the journal, so that they would be scored again
            done = stored.standing.last.generation if stored else 0
            if done > settings.generations:
                raise KheperaError(f"{self._directory.path}: has done {done} generations, and can only be made longer.")
            if done < settings.generations:
                self._optimiser  # noqa: B018 (its library may be missing, and then the run is not made longer)
            each = saver.USUAL_EPOCHS if self._search.saver else trial.epochs
            epochs = (settings.generations - done) * (
                self._search.population * each + bool(settings.reference) * trial.epochs
            )
            epochs += (self._finalists + 1) * self._retest_epochs
            self._progress.begin(settings.generations, epochs * (trial.seconds + 1), on_robots=bool(settings.sockets))
            end = self._generations(stored)
            if archive := Archive.of(end.state):
                write_whole(self._directory.archive_file, as_csv(archive))
            champion, retest = self._champion(end.standing.finalists)
        self._store_settings()
        last = end.standing.last
        summary = Summary(
            name=settings.name,
            seed=settings.seed,
            generations=settings.generations,
            mean=last.mean,
            best=last.best,
            retest=retest,
            retest_epochs=self._retest_epochs,
            robot_s=round(self._robot_s, 1),
            simulated=not settings.sockets,
        )
        origin = {
            "run": f"{settings.name}, seed {settings.seed}, {settings.generations} generations, "
            + ("on a robot" if settings.sockets else "simulated"),
            "retest": f"{retest:.4f} over {self._retest_epochs} epochs",
        }
        write_whole(
            self._directory.best_file,
            self._experiment.genome_file(champion, origin, self._task),
            bool(settings.sockets),
        )
        write_whole(self._directory.summary_file, msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
        return summary

    def _store_settings(self) -> None:
        """Not before there is something new to do, so that a resume that is refused changes nothing."""
        if not self._has_stored_settings:
            self._directory.store_settings(self._settings)
        self._has_stored_settings = True

    def _genomes(self, texts: list[str]) -> Genomes:
        return from_text(texts, self._encoding.space)

    def _generations(self, stored: Checkpoint | None) -> Checkpoint:
        """From there to the last one."""
        curves = Curves(self._directory.generations_file, stored.table if stored else HEADER)
        winners = deque(stored.standing.winners if stored else (), maxlen=self._finalists // 2)
        done, self._robot_s = (stored.standing.last.generation, stored.standing.robot_s) if stored else (0, 0.0)
        last, due = self._settings.generations, 0.0
        if stored and done < last and (note := self._optimiser.restore(stored.state)):
            self._progress.note(note)
        for number in range(done + 1, last + 1):
            results, scored = self._score(number, self._optimiser.ask(number).copy())
            self._tell(scored, from_checkpoint=bool(done))
            generation = Generation.of(number, scored.fitness, results, self._reference(number), self._robot_s)
            curves.add(generation := replace(generation, coverage=self._optimiser.coverage()))
            winners.appendleft(results[self._optimiser.winner(scored)].genome)
            if not self._journal.is_ahead:
                curves.publish()
            is_due = self._optimiser.has_state and not self._journal.is_ahead and time.monotonic() >= due
            if is_due or number == last:
                began, finalists = time.monotonic(), self._contenders(list(winners), results, scored)
                standing = Standing(
                    generation, results, list(winners), finalists, self._robot_s, self._journal.position
                )
                stored = Checkpoint(standing, bytes(curves.text), self._optimiser.state())
                if self._optimiser.has_state:
                    self._journal.sync()
                    stored.write(self._directory.checkpoint_file, self._settings.check)
                due = (
                    0.0
                    if self._settings.sockets
                    else began + max(CHECKPOINT_S, WORK_PER_CHECKPOINT * (time.monotonic() - began))
                )
            self._progress.generation(generation)
        curves.publish()
        assert stored
        return stored

    def _tell(self, scored: Scored, from_checkpoint: bool) -> None:
        try:
            self._optimiser.tell(scored)
        except OtherGenomes as other:
            cause = f"in generation {scored.generation}, {other} proposes other genomes than the run has stored."
            if not from_checkpoint:
                raise KheperaError(
                    f"{self._directory.path}: {cause} Nothing was overwritten, and `report` still works. Resume it "
                    "with the version and computer that began it, or begin a genetic run from it with --start-from."
                ) from None
            self._progress.note(f"Note: {cause} Their results stand, but do not steer the search.")

    def _contenders(self, winners: list[str], results: list[Result], scored: Scored) -> list[str]:
        if (favourites := self._optimiser.favourites(self._finalists)) is not None:
            return as_text(favourites)
        ranking = [results[index].genome for index in ranked(scored.fitness).tolist()]
        return list(dict.fromkeys([*winners, *ranking]))[: self._finalists]

    def _score(self, generation: int, genomes: Genomes) -> tuple[list[Result], Scored]:
        """Each individual's first result, and its fitness over all its epochs."""
        trial, search = self._experiment.trial, self._search
        round_ = Round(generation, "search", trial.epochs, trial.seconds, describe=search.keeps_archive)
        if search.saver:
            round_ = Round(generation, "search", 1, trial.seconds * saver.FIRST_LOOK, 0, self._bar)
        results = self._round(round_, genomes)
        fitness = np.array([result.fitness for result in results])
        if search.saver:
            close = saver.contenders(fitness, search.parent_count, self._bar)
            for result in self._round(Round(generation, "search", 1, trial.seconds, 1, self._bar), genomes, close):
                fitness[result.individual] = saver.combined(fitness[result.individual], result.fitness)
        descriptors = np.array([result.descriptor for result in results] if round_.describe else ())
        return results, Scored(generation, genomes, fitness, fitness - self._penalties(results), descriptors)

    def _penalties(self, results: list[Result]) -> NDArray[np.float64]:
        return np.array([self._search.collision_penalty * (result.collisions_per_minute or 0) for result in results])

    def _reference(self, generation: int) -> Result | None:
        if self._settings.reference is None:
            return None
        round_ = Round(generation, "reference", self._experiment.trial.epochs, self._experiment.trial.seconds)
        return self._round(round_, self._genomes([self._settings.reference]))[0]

    def _champion(self, contenders: list[str]) -> tuple[Genomes, float]:
        """A generation's best is mostly luck, so finalists are retested, and then their winner once more."""
        last, length = self._settings.generations, (self._retest_epochs, self._experiment.trial.seconds)
        results = self._round(Round(last, "finalist", *length), self._genomes(contenders))
        winner = results[np.argmax([result.fitness for result in results] - self._penalties(results))]
        (retest,) = self._round(Round(last, "champion", *length), self._genomes([winner.genome]))
        return self._genomes([retest.genome])[0], retest.fitness

    def _is_journalled(self, round_: Round, result: Result) -> bool:
        settings, search = self._settings, self._search
        if round_.purpose in ("finalist", "champion") or settings.sockets or search.keep_all:
            return True
        if "keep_all" not in settings.experiment["search"] or not self._optimiser.has_state:
            return True  # a run of 0.1.0 goes on as it began
        return (round_.generation - 1) * search.population * (len(result.genome) + LINE_BYTES) < JOURNAL_BYTES

    def _round(self, round_: Round, genomes: Genomes, rows: Sequence[int] | None = None) -> list[Result]:
        """In the order of `rows`, by default all. A stored result stands with its stored genome, which replaces that
        row of `genomes`."""
        rows = range(len(genomes)) if rows is None else rows
        results = {result.individual: result for result in self._journal.recall(round_)}
        self._progress.recalled(list(results.values()))
        if results and round_.purpose == "search":
            genomes[list(results)] = self._genomes([result.genome for result in results.values()])

        def deliver(fresh: list[Result]) -> None:
            if round_.describe:
                check_descriptor(fresh[0].descriptor or (), self._problem.ranges)
            if self._is_journalled(round_, fresh[0]):
                self._journal.append(fresh)
            results.update((result.individual, result) for result in fresh)
            self._progress.scored(fresh, len(results), len(rows))

        if wanted := [row for row in rows if row not in results]:
            self._store_settings()
            try:
                self._scorer.score(round_, genomes, wanted, deliver)
            except NoRobotLeft as error:
                path, fitness, task = (
                    str(self._directory.path),
                    self._settings.fitness_function,
                    self._settings.own_task,
                )
                own = f"fitness={fitness}" if fitness else task and f"task={task}"
                how = f"resume({path!r}, {own})" if own else f"khepera-evolve resume {shlex.quote(path)}"
                raise KheperaError(f"{error} Once the robot is ready, `{how}` goes on from here.") from error
        ordered = [results[row] for row in rows]
        self._robot_s += sum(result.robot_s for result in ordered)
        return ordered

"""`khepera-evolve transfer`: measure the robot, evolve in a simulator of it, and let the robot choose the champion."""

import contextlib
import secrets
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from kheperad.api import KheperaError, Source
from kheperad.api.genome_file import from_text
from kheperad.api.settings import convert, merged, read_toml
from kheperad.client import Client, Refused
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.fitting import fit, probing
from kheperad.evolve.fitting.measuring import NO_WALL
from kheperad.evolve.runs import run
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.evolve.runs.journal import Journal
from kheperad.evolve.runs.progress import Progress
from kheperad.evolve.scoring.intervals import mean_interval
from kheperad.evolve.scoring.on_robots import RobotScorer, fitted_to_robots
from kheperad.evolve.scoring.rounds import Fleet, NoRobotLeft, Purpose, Result, Round
from kheperad.evolve.transferring.comparing import Comparison, Score, in_simulation
from kheperad.evolve.transferring.directory import FORMAT, Settings, TransferDirectory
from kheperad.host import clock
from kheperad.host.files import write_whole
from kheperad.tasks.conditions import Stream, stream

USUAL_MINUTES, FINALISTS = 30.0, 5
USUAL_SEARCHES = 3
"""One search may settle on a poor behaviour, or on one that only the simulator rewards."""
DRIVE_SHARE, CHAMPION_SHARE = 0.3, 0.3
"""Of the robot's time at most, and of the trials."""
AROUND_A_FIT: dict[str, dict[str, Any]] = {
    "proximity": {
        "gain": [0.8, 1.2],
        "dead": 0,
        "floor": [-0.01, 0.01],
        "fall_off": [0.9, 1.1],
        "bearing_deg": [-3, 3],
        "noise": [0.8, 1.3],
    },
    "wheel_gains": {"wheel_gain": [0.98, 1.02]},
    "lag_s": {"lag_s": [-0.02, 0.03]},
    "wheels_slip": {"wheels_slip": None},
    "slides": {"slides": None},
    "black": {"black": [0, 0.1], "white": [0.85, 1.1]},
}
"""The variation for each value that a fit fixes. For the others the experiment's own stays."""


class Transferred(Struct, frozen=True):
    """summary.json"""

    name: str
    seed: int
    finalists: list[float]
    """Their fitness on the robot."""
    champion: Comparison
    """In trials that played no part in choosing it."""
    robot_s: float


def transfer(
    experiment: Experiment | None,
    out: str | Path,
    socket: str | Path | None = None,
    seed: int | None = None,
    *,
    name: str = "experiment",
    minutes: float | None = None,
    searches: int | None = None,
    measured: dict[str, Any] | None = None,
    changes: dict[str, Any] | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    began: float | None = None,
) -> Transferred:
    """Measure a robot, evolve in a simulator of it, and choose the champion on the robot.

    Goes on with what `out` holds, for which `experiment` may be None. `minutes` is the robot's time in all.

    `measured` is the `[physics]` of an earlier fit, in place of a new one. `changes` win over what a fit gives.
    """
    began, directory = clock.now() if began is None else began, TransferDirectory(out)
    stored = directory.settings()
    with Client(socket or (stored.socket if stored else None)) as client:
        socket = str(client.path.absolute())
    if stored and not experiment:
        experiment, measured, changes = directory.experiment(stored), stored.measured, stored.changes
    if not experiment:
        raise KheperaError(f"{out}: holds no transfer.")
    experiment = fitted_to_robots(experiment, [socket], experiment.checked_task())
    seed = seed if seed is not None else stored.seed if stored else secrets.randbits(32)
    minutes = minutes or (stored.minutes if stored else USUAL_MINUTES)
    searches = searches or (stored.searches if stored else USUAL_SEARCHES)
    settings = Settings(FORMAT, name, seed, minutes, searches, socket, experiment.tables(), changes or {}, measured)
    if stored and (stored.check, stored.measured) != (settings.check, settings.measured):
        raise KheperaError(f"{out}: holds a transfer with other settings. `khepera-evolve resume` goes on with it.")
    work = _Transfer(
        directory, replace(settings, name=stored.name) if stored else settings, experiment, progress, began
    )
    if not stored:
        work.rehearse(jobs)
    directory.path.mkdir(parents=True, exist_ok=True)
    with RunDirectory(out).locked():
        directory.store(directory.settings_file, work.settings)
        try:
            return work.finish(jobs)
        except (NoRobotLeft, Refused) as error:
            how = f"khepera-evolve resume {shlex.quote(str(out))}"
            raise KheperaError(f"{error} Once the robot is ready, `{how}` goes on from here.") from error


class _Transfer:
    def __init__(
        self,
        directory: TransferDirectory,
        settings: Settings,
        experiment: Experiment,
        progress: Progress | None,
        began: float,
    ) -> None:
        """Shares out the robot's time, and writes nothing."""
        self._directory, self.settings, self._experiment, self._began = directory, settings, experiment, began
        self._progress, trial = progress or Progress(), experiment.trial
        self._drive_s = min(probing.USUAL_S, DRIVE_SHARE * 60 * settings.minutes) if settings.measured is None else 0.0
        trial_s = trial.seconds + (trial.reset_cycles[1] * bool(trial.reset_source) + 3) * trial.period_s
        trials = int((60 * settings.minutes - self._drive_s) / trial_s)
        if trials < 4 or 0 < self._drive_s < probing.SHORTEST_S:
            raise KheperaError(f"{settings.minutes:g} minutes are too few for a fit and four trials. Raise --minutes.")
        self._champion_trials = max(2, round(CHAMPION_SHARE * trials))
        self._finalist_trials = trials - self._champion_trials

    def rehearse(self, jobs: int | None) -> None:
        """One generation, so that what the simulator or the search refuses is told before the robot moves."""
        experiment = self._around(self.settings.measured or {})
        experiment = fitted_to_robots(experiment, [self.settings.socket], experiment.checked_task())
        brief = replace(experiment, search=replace(experiment.search, generations=1))
        with tempfile.TemporaryDirectory() as scratch:
            run.evolve(brief, scratch, self.settings.seed, jobs=jobs, progress=Progress())

    def finish(self, jobs: int | None) -> Transferred:
        directory, settings, say = self._directory, self.settings, self._progress.note
        experiment = self._around(self._measured() if settings.measured is None else settings.measured)
        experiment = fitted_to_robots(experiment, [settings.socket], task := experiment.checked_task())
        candidates = self._evolved(experiment, jobs)[: min(FINALISTS, self._finalist_trials)]
        say(f"Stage 3 of 3: trying {len(candidates)} finalists on the robot.")
        each = self._finalist_trials // len(candidates)
        fleet = Fleet([settings.socket], experiment.described_robot().model, self._began)
        self._scorer, self._space = (
            RobotScorer(experiment, settings.seed, fleet, task, say),
            experiment.encoding().space,
        )
        directory.results_file.touch()
        with contextlib.closing(Journal(directory.results_file, settings.check, durable=True)) as journal:
            tried = self._trials(journal, "finalist", candidates * each)
            means = np.reshape([result.fitness for result in tried], (each, -1)).mean(axis=0)
            winner = tried[int(means.argmax())].genome
            retested = self._trials(journal, "champion", [winner] * self._champion_trials)
        scores = [result.fitness for result in retested]
        on_robot = Score(float(np.mean(scores)), mean_interval(scores), len(scores))
        origin = {
            "run": f"{settings.name}, seed {settings.seed}, transferred to a robot",
            "retest": f"{on_robot.fitness:.4f} over {on_robot.trials} trials on it",
        }
        best = experiment.genome_file(from_text([winner], self._space)[0], origin)
        function, simulated = in_simulation(Source(str(directory.best_file), best), experiment, settings.seed)
        robot_s = round(self._drive_s + sum(result.robot_s for result in [*tried, *retested]), 1)
        champion = Comparison.of(function, simulated, on_robot)
        summary = Transferred(settings.name, settings.seed, means.round(4).tolist(), champion, robot_s)
        write_whole(directory.best_file, best, durable=True)
        directory.store(directory.summary_file, summary)
        return summary

    def _measured(self) -> dict[str, Any]:
        """A drive that was cut short begins again, since the robot may have been moved."""
        directory, settings, say = self._directory, self.settings, self._progress.note
        if not directory.recording.exists():
            say(f"Stage 1 of 3: measuring the robot for {self._drive_s:.0f} s. It will lean on walls, gently.")
            (unfinished := directory.recording.with_stem("unfinished")).unlink(missing_ok=True)
            fit.drive(settings.socket, unfinished, self._drive_s, settings.seed, self._began, say)
            unfinished.rename(directory.recording)
        if not directory.physics_file.exists():
            directory.physics_file.with_suffix(".png").unlink(missing_ok=True)
            found = fit.fit(directory.physics_file, recording=directory.recording)
            for finding in found.findings():
                say(finding)
            if found.unfixed.get("proximity") == NO_WALL and "proximity" in self._experiment.encoding().needs.sensors:
                directory.physics_file.unlink()
                directory.recording.replace(directory.recording.with_stem("no-wall"))
                raise KheperaError(
                    "the controller needs infrared, and no sensor saw a wall. Check the arena and the sensors. "
                    "The same command then measures again."
                )
        return dict(read_toml(directory.physics_file).get("physics", {}))

    def _around(self, physics: dict[str, Any]) -> Experiment:
        """With the measured values, and training that varies each of them a little."""
        spans = {key: span for name in AROUND_A_FIT.keys() & physics for key, span in AROUND_A_FIT[name].items()}
        tables = merged(self._experiment.tables(), {"physics": physics, "variation": spans})
        experiment = convert(merged(tables, self.settings.changes), Experiment, str(self._directory.physics_file))
        return replace(experiment, task=self._experiment.task)

    def _evolved(self, experiment: Experiment, jobs: int | None) -> list[str]:
        """The best genome of each search, then the second best of each, and so on."""
        rankings, cost = [], experiment.search.collision_penalty
        for number in range(1, self.settings.searches + 1):
            self._progress.note(
                f"Stage 2 of 3: simulated search {number} of {self.settings.searches}. The robot rests."
            )
            place = self._directory.search(number)
            if not place.settings_file.exists():
                seed = int(stream(self.settings.seed, Stream.BREEDING, number).integers(2**32))
                run.evolve(experiment, place.path, seed, name=self.settings.name, jobs=jobs, progress=self._progress)
            elif not place.best():
                run.resume(place.path, jobs=jobs, progress=self._progress)
            finalists = (result for result in place.results() if result.purpose == "finalist")
            rankings.append(
                sorted((cost * (one.collisions_per_minute or 0) - one.fitness, one.genome) for one in finalists)
            )
        ranked = sorted((rank, *entry) for ranking in rankings for rank, entry in enumerate(ranking))
        return list(dict.fromkeys(genome for _, _, genome in ranked))

    def _trials(self, journal: Journal, purpose: Purpose, genomes: Sequence[str]) -> list[Result]:
        """One for each genome. Each is stored as it ends."""
        round_ = Round(1, purpose, 1, self._experiment.trial.seconds)
        results = {result.individual: result for result in journal.recall(round_)}

        def deliver(fresh: list[Result]) -> None:
            journal.append(fresh)
            results.update((result.individual, result) for result in fresh)
            self._progress.note(f"{purpose} trial {len(results)}/{len(genomes)}: fitness {fresh[-1].fitness:.3f}")

        if wanted := [row for row in range(len(genomes)) if row not in results]:
            self._scorer.score(round_, from_text(list(genomes), self._space), wanted, deliver)
        return [results[row] for row in range(len(genomes))]

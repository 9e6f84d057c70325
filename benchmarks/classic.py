"""The classic tasks: how often each preset's champions succeed, beside Braitenberg and the spiking network.

`python -m benchmarks.classic [PRESET...]` prints the table of docs/benchmarks.md. Each run has a process and a core.
The presets were tuned on seeds below 100. $FIRST_SEED, $SEEDS and $DAEMON_TRIALS make a smaller check.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

from benchmarks.report import Figure
from kheperad.api import Inputs, Needs, Reading, Source
from kheperad.evolve import assess, evolve, load_experiment
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.tasks.readings import LiveEpisode, prepare, robot_needs
from kheperad.virtual.setting import Setting
from tests.rig import Rig

PRESETS = "navigation", "light", "cylinder", "homing", "t-maze", "line"
FIRST_SEED = int(os.environ.get("FIRST_SEED", 1000))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("SEEDS", 5)))
TRIALS, DAEMON_TRIALS = 200, int(os.environ.get("DAEMON_TRIALS", 30))
LEAST_SUCCESS, MOST_BRAITENBERG, LONGEST_S = 90, 60, 60
SPIKING = {"controller": {"plugin": "snn"}}


@dataclass
class Run:
    champion: Source
    percent: float
    seconds: float


def run(preset, seed, changes=None):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        evolve(load_experiment(preset, changes=changes), folder, seed, jobs=1)
        seconds, champion = time.perf_counter() - began, RunDirectory(folder).best()
    return Run(champion, 100 * assess(champion, trials=TRIALS, seed=seed).success, seconds)


def braitenberg_percent(preset):
    return 100 * assess(Source("braitenberg"), load_experiment(preset), TRIALS, FIRST_SEED).success


def through_daemon(rig, preset, source, seeds):
    """Whether it succeeds in the scene of each seed. The daemon runs the controller on a lockstep virtual robot,
    and the task judges what the daemon read and where the robot's log says that it went."""
    experiment, setting = load_experiment(preset), Setting(preset, [])
    task, trial = experiment.checked_task(), experiment.trial
    described = experiment.described_robot(task)
    prepare(task, described, trial, ["update"])
    channels = Inputs(robot_needs(Needs(()), task, described), described).channels
    robot = rig.robot("--lockstep", "--arena", preset, name=preset)
    flags = "--free-run", f"--model={described.model}", *["--floor-channel=5"] * (described.model == "khepera")
    client = rig.daemon(robot, *flags, name=f"{preset}-daemon").client()
    reset = "none" if task.task.defines("ready") else trial.reset  # as in the simulator
    for seed in seeds:
        robot.inject(f"scene {seed}")
        robot.exchanges.clear()
        trace = client.evaluate(source, 1, trial.seconds, seed=seed, trace=True, reset=reset).epochs[0].trace
        live = LiveEpisode(task, Needs(()), described, trial, setting.drawn(described, seed)[0])
        task.can_end = False  # `ends` may need the poses, which are added below
        for cycle in trace:
            samples = {name: channel.sample(cycle.sensors[name]) for name, channel in channels.items()}
            live.add(Reading.of(samples), cycle.command_mm_s, cycle.speeds_mm_s)
        episode, task.can_end = live.so_far(len(trace)), task.task.defines("ends")
        episode.pose, episode.touching = _logged(robot, [list(described.units(cycle.command_mm_s)) for cycle in trace])
        episode.position = episode.pose[..., :2]
        task.cut_short(episode)
        yield bool(task.success(episode)[0])


def _logged(robot, commands):
    """The pose after each of these motor commands, and whether a new collision came with it."""
    drives = [exchange for exchange in robot.exchanges if exchange["request"].startswith("D,")]
    sent = [exchange["motors"] for exchange in drives]
    first = next(k for k in reversed(range(len(sent))) if sent[k : k + len(commands)] == commands)
    drives, before = drives[first : first + len(commands)], drives[max(0, first - 1)]["collisions"]
    poses = np.array([exchange["pose"] for exchange in drives]) * (1, 1, np.pi / 180)
    return poses[None], np.diff([exchange["collisions"] for exchange in drives], prepend=before)[None] > 0


def daemon_percent(preset, source):
    with Rig() as rig:
        return 100 * np.mean(list(through_daemon(rig, preset, source, range(FIRST_SEED, FIRST_SEED + DAEMON_TRIALS))))


@dataclass
class Row:
    preset: str
    runs: list[Run]
    spiking: list[Run]
    braitenberg: float
    daemon: float
    """Of the median champion."""

    @property
    def figures(self):
        yield Figure(f"{self.preset}: success", median(self.runs).percent, "%", at_least=LEAST_SUCCESS)
        yield Figure("  slowest run", max(run.seconds for run in self.runs), "s", at_most=LONGEST_S)
        yield Figure(
            "  Braitenberg", self.braitenberg, "%", at_most=None if self.preset == "navigation" else MOST_BRAITENBERG
        )
        yield Figure("  spiking network", median(self.spiking).percent, "%")
        yield Figure("  through the daemon", self.daemon, "%")

    def __str__(self):
        cells = spread(self.runs), f"{max(run.seconds for run in self.runs):.1f} s", f"{self.braitenberg:g}%"
        return f"| `{self.preset}` | {' | '.join(cells)} | {spread(self.spiking)} | {self.daemon:.0f}% |"


def median(runs):
    return sorted(runs, key=lambda run: run.percent)[(len(runs) - 1) // 2]


def spread(runs):
    percents = [run.percent for run in runs]
    return f"{median(runs).percent:g}% ({min(percents):g} to {max(percents):g})"


def rows(presets):
    for preset in presets:  # so that no run's time includes compiling
        for changes in ({}, SPIKING):
            run(preset, 0, changes | {"search": {"generations": 1}})
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")) as pool:
        runs = [[pool.submit(run, preset, seed) for seed in SEEDS] for preset in presets]
        spiking = [[pool.submit(run, preset, seed, SPIKING) for seed in SEEDS] for preset in presets]
        runs, spiking = ([[one.result() for one in row] for row in table] for table in (runs, spiking))
        daemon = pool.map(daemon_percent, presets, [median(row).champion for row in runs])
        return list(map(Row, presets, runs, spiking, map(braitenberg_percent, presets), daemon))


def classic():
    for row in rows(PRESETS):
        yield from row.figures


BENCHMARKS = (classic,)

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(PRESETS):
        sys.exit(f"Name any of: {' '.join(PRESETS)}")
    table = rows(sys.argv[1:] or PRESETS)
    print(
        "| Preset | Success | Slowest run | Braitenberg | Spiking network | Through the daemon |",
        "|---" * 6 + "|",
        sep="\n",
    )
    print(*table, sep="\n")
    for row in table:
        for figure in row.figures:
            if "MISSED" in str(figure):
                print(f"{row.preset} missed a target: {figure}", file=sys.stderr)

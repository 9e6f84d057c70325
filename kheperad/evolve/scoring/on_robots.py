"""Scores genomes on robots, as an outside client of their daemons."""

import asyncio
import contextlib
import math
import statistics
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from kheperad.api import Robot, registry
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Genomes
from kheperad.api.genome_file import as_text
from kheperad.api.settings import convert, merged
from kheperad.client import AsyncClient, Client, Evaluation, Refused, Source, State
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.scoring.rounds import Deliver, Fleet, NoRobotLeft, Result, Round
from kheperad.host import clock
from kheperad.robots.hardware import Hardware
from kheperad.rpc.messages import MAX_TRACED_CYCLES
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.conditions import Stream, stream
from kheperad.tasks.episode import Trial, normalised
from kheperad.tasks.functions import OfACycle

RETRY_S = 0.5
LONGEST_WAIT_S = 60.0
MOST_TRIES = 5


def _misfit(robot: Robot, trial: Trial, model: str | None) -> str | None:
    """What would make this robot's fitness another than the experiment's."""
    if model not in (None, robot.model):
        return f"its model is {robot.model}, and the run's is {model}."
    if robot.period_s != trial.period_s:
        return f"its period is {robot.period_s:g} s, which is not trial.period_s."
    if robot.max_speed_mm_s < trial.top_speed_mm_s:
        return (
            f"its speed is capped at {robot.max_speed_mm_s:g} mm/s, which would lower every fitness. "
            "Raise the daemon's max_speed_mm_s, or lower trial.top_speed_mm_s."
        )
    return None


def fitted_to_robots(experiment: Experiment, sockets: Sequence[str], task: CheckedTask) -> Experiment:
    """Checks that each daemon is there and can run the experiment. The default model gives way to theirs."""
    statuses = {}
    for socket in sockets:
        with Client(socket) as client:
            statuses[socket] = client.status()
    named, found = experiment.described_robot().model, next(iter(statuses.values())).robot.model
    if named == Hardware().model != found:
        tables = merged(experiment.tables(), {"robot": {"model": found}})
        experiment = convert(tables, Experiment, f"{sockets[0]}: the experiment on this {found}")
    encoding = experiment.encoding(task)
    sample = Source("the experiment's genome", experiment.genome_file(np.zeros(encoding.space.size), task=task))
    for socket, status in statuses.items():
        try:
            if status.connected:
                registry.build(sample, status.robot, 0)
            registry.build(Source(experiment.trial.reset), status.robot, 0)
            if misfit := _misfit(status.robot, experiment.trial, experiment.described_robot().model):
                raise KheperaError(misfit)
        except KheperaError as error:
            raise KheperaError(f"{socket}: {error}") from error
    return experiment


def _run_to_end(work: Coroutine[None, None, None]) -> None:
    """In a thread, since the caller's may have a loop running, as in Jupyter. Ctrl+C cancels it."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work)

    def run() -> None:
        with runner:
            loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(run).result()
        finally:
            with contextlib.suppress(RuntimeError):  # the loop is closed, if the work has ended
                loop.call_soon_threadsafe(task.cancel)


class _Robot:
    def __init__(self, socket: str, began: float) -> None:
        self.socket, self.client = socket, AsyncClient(socket, began)
        self.operator_mark: str | None = None
        self.lost_at: float | None = None
        self.trouble, self.failures = "", 0


class RobotScorer:
    def __init__(
        self,
        experiment: Experiment,
        seed: int,
        fleet: Fleet,
        task: CheckedTask,
        say: Callable[[str], None] = lambda text: None,
    ) -> None:
        if not isinstance(task.task, OfACycle):
            raise KheperaError(f"the task {task.name} can only be simulated.")
        fitness = task.task.function if task.task.reads_proximity else None
        self._trial, self._seed, self._fitness, self._say = experiment.trial, seed, fitness, say
        if fitness and self._trial.cycles(self._trial.seconds) > MAX_TRACED_CYCLES:
            raise KheperaError(f"on a robot, an epoch with your own fitness is limited to {MAX_TRACED_CYCLES} cycles.")
        self._experiment, self._task, self._model = experiment, task, fleet.model
        self._robots = [_Robot(socket, fleet.began) for socket in fleet.sockets]

    def score(self, round_: Round, genomes: Genomes, wanted: Sequence[int], deliver: Deliver) -> None:
        """In shuffled order, so that drift in the robot or the light favours no part of the population."""
        if not self._robots:
            raise NoRobotLeft("every robot has been stopped or has failed, and is not moved again.")
        order = stream(self._seed, Stream.ORDER, *round_.key).permutation(len(genomes)).tolist()
        seeds = stream(self._seed, Stream.TRIALS, *round_.key).integers(2**32, size=len(genomes)).tolist()
        unscored = set(wanted)
        waiting = deque(row for row in order if row in unscored)

        async def work(robot: _Robot) -> None:
            while unscored:
                row = None
                try:
                    await self._await_return(robot)
                    if not waiting:  # another robot has the last ones, and may yet drop out
                        await asyncio.sleep(RETRY_S)
                        continue
                    row = waiting.popleft()
                    result = await self._score_one(robot, round_, row, genomes[row : row + 1], seeds[row])
                except Refused as error:
                    if row is not None:
                        waiting.appendleft(row)
                    if not self._may_try_again(robot, error):
                        return
                else:
                    deliver([result])
                    unscored.remove(row)

        async def share_out() -> None:
            working = {asyncio.create_task(work(robot)) for robot in self._robots}
            while unscored:
                done, working = await asyncio.wait(working, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()

        _run_to_end(share_out())

    async def _await_return(self, robot: _Robot) -> None:
        """After a long wait, someone may have picked it up, or put it on a table."""
        while robot.lost_at is not None:
            await asyncio.sleep(robot.lost_at + RETRY_S - clock.now())
            try:
                status = await robot.client.status()
                back = status.connected and status.state is not State.EVALUATING
            except Refused as error:
                if not error.accident:
                    raise
                back = False
            if clock.now() - robot.lost_at >= LONGEST_WAIT_S:
                raise Refused("absent", f"it was not back within {LONGEST_WAIT_S:g} s, after: {robot.trouble}")
            if back:
                robot.lost_at = None
            else:
                await asyncio.sleep(RETRY_S)

    def _may_try_again(self, robot: _Robot, error: Refused) -> bool:
        """Only after a fault that nobody caused. Otherwise this robot is never moved again."""
        robot.failures += 1
        if error.accident and robot.failures < MOST_TRIES:
            robot.lost_at, robot.trouble = clock.now(), str(error)
            self._say(f"{robot.socket}: waiting up to {LONGEST_WAIT_S:g} s, since {error}")
            return True
        tries = f"{MOST_TRIES} tries in a row failed, the last since " if error.accident else ""
        cause = f"{robot.socket}: {tries}{error}"
        self._robots.remove(robot)
        if not self._robots:
            raise NoRobotLeft(cause) from error
        self._say(f"{cause} The run goes on without it.")
        return False

    async def _score_one(self, robot: _Robot, round_: Round, row: int, genome: Genomes, seed: int) -> Result:
        status = await robot.client.status()  # each time, since a daemon may come back with another config
        if misfit := _misfit(status.robot, self._trial, self._model):
            raise Refused("invalid", misfit)
        if robot.operator_mark is None:
            robot.operator_mark = status.operator_mark
        source = Source(
            f"generation {round_.generation}, {round_.purpose} {row}",
            self._experiment.genome_file(genome[0], task=self._task),
        )
        at_once = 1 if self._fitness else round_.epochs  # the daemon's trace has a limited length
        evaluations = [
            await robot.client.evaluate(
                source,
                at_once,
                round_.seconds,
                self._trial.fitness,
                seed + first,
                self._trial.top_speed_mm_s,
                trace=self._fitness is not None,
                operator_mark=robot.operator_mark,
                give_up_below=None if self._fitness else round_.give_up_below,  # it knows only its own functions
                reset=self._trial.reset,
            )
            for first in range(0, round_.epochs, at_once)
        ]
        robot.failures = 0
        return Result(
            round_.generation,
            round_.purpose,
            individual=row,
            genome=as_text(genome)[0],
            fitness=round(statistics.fmean(map(self._fitness_of, evaluations)), 6),
            robot_s=round(sum(evaluation.robot_s for evaluation in evaluations), 3),
            heat=round_.heat,
            robot=robot.socket,
            left_out=sum(epoch.missing + epoch.implausible for each in evaluations for epoch in each.epochs),
            speeds_from=evaluations[-1].speeds_from,
            battery=evaluations[-1].battery,
        )

    def _fitness_of(self, evaluation: Evaluation) -> float:
        if self._fitness is None:
            return evaluation.fitness
        top = self._trial.top_speed_mm_s
        fitness = statistics.fmean(
            self._fitness(normalised(speeds[0], top), normalised(speeds[1], top), cycle.proximity)
            for epoch in evaluation.epochs
            for cycle in epoch.trace
            if (speeds := cycle.speeds_mm_s) and cycle.proximity is not None
        )
        if not math.isfinite(fitness):
            raise KheperaError("the fitness function returned something that is not a finite number.")
        return fitness

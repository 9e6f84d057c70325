"""Scores genomes on robots, as an outside client of their daemons."""

import asyncio
import contextlib
import functools
import statistics
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec.structs import replace

from kheperad.api import registry
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Genomes
from kheperad.api.genome_file import as_text
from kheperad.api.settings import convert, merged
from kheperad.client import AsyncClient, Client, Refused, Source, State
from kheperad.evolve.experiment import Experiment, for_model
from kheperad.evolve.scoring.rounds import Deliver, Fleet, NoRobotLeft, Result, Round
from kheperad.evolve.scoring.stepped import SteppedRobot, misfit, scored_episode
from kheperad.host import clock
from kheperad.robots.calibration import check_applied_once
from kheperad.robots.hardware import Hardware
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.conditions import Stream, stream
from kheperad.tasks.functions import OfACycle
from kheperad.tasks.readings import prepare

RETRY_S = 0.5
LONGEST_WAIT_S = 60.0
MOST_TRIES = 5


def on_its_model(experiment: Experiment, model: str, socket: str) -> Experiment:
    """The default model gives way to the robot's."""
    if experiment.described_robot().model == Hardware().model != model:
        tables = merged(for_model(experiment.tables(), model), {"robot": {"model": model}})
        return convert(tables, Experiment, f"{socket}: the experiment on this {model}")
    return experiment


def fitted_to_robots(experiment: Experiment, sockets: Sequence[str], task: CheckedTask) -> Experiment:
    """Checks that each daemon is there and can run the experiment."""
    statuses = {}
    for socket in sockets:
        with Client(socket) as client:
            statuses[socket] = client.status()
    experiment = on_its_model(experiment, statuses[sockets[0]].robot.model, sockets[0])
    prepare(task, experiment.described_robot(), experiment.trial, arena=experiment.arena)
    encoding = experiment.encoding(task)
    sample = Source("the experiment's genome", experiment.genome_file(np.zeros(encoding.space.size), task=task))
    for socket, status in statuses.items():
        try:
            if reset := experiment.trial.reset_source:
                registry.build(reset, status.robot, 0)
            if cause := misfit(status.robot, experiment.trial, experiment.described_robot().model):
                raise KheperaError(cause)
            if status.connected:
                registry.build(sample, status.robot, 0)
            check_applied_once(experiment.physics, status.calibrated)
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


async def _in_a_thread(work: Callable[[threading.Event], None]) -> None:
    """If this is cancelled it sets the event, and waits for `work` to heed that."""
    with ThreadPoolExecutor(1) as thread:
        try:
            await asyncio.wrap_future(thread.submit(work, cancelled := threading.Event()))
        finally:
            cancelled.set()


class _Robot:
    def __init__(self, socket: str, began: float) -> None:
        self.socket, self.client = socket, AsyncClient(socket, began)
        self.operator_mark: str | None = None
        self.stepped: SteppedRobot | None = None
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
        self._trial, self._seed, self._say = experiment.trial, seed, say
        self._in_daemon = isinstance(task.task, OfACycle) and not task.task.reads_proximity
        """The daemon scores the paper's two functions itself. Any other task stays in this process."""
        self._prepare = functools.partial(
            prepare, task, experiment.described_robot(), self._trial, arena=experiment.arena
        )
        if not self._in_daemon:
            self._prepare()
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
        if cause := misfit(status.robot, self._trial, self._model):
            raise Refused("invalid", cause)
        if robot.operator_mark is None:
            robot.operator_mark = status.operator_mark
        source = Source(
            f"generation {round_.generation}, {round_.purpose} {row}",
            self._experiment.genome_file(genome[0], task=self._task),
        )
        result = Result(
            round_.generation, round_.purpose, row, as_text(genome)[0], 0, 0, round_.heat, robot=robot.socket
        )
        if self._in_daemon:
            await self._evaluate(robot, round_, source, seed, result)
        else:
            described = replace(status.robot, task_inputs=tuple(self._task.task.keeps))
            if robot.stepped is None or robot.stepped.robot != described:
                arena = self._experiment.arena
                robot.stepped = SteppedRobot(self._task, self._trial, arena, described, robot.operator_mark)
            await _in_a_thread(functools.partial(self._step_through, robot, round_, source, seed, result))
        robot.failures = 0
        result.fitness, result.robot_s = round(result.fitness, 6), round(result.robot_s, 3)
        return result

    async def _evaluate(self, robot: _Robot, round_: Round, source: Source, seed: int, result: Result) -> None:
        evaluation = await robot.client.evaluate(
            *(source, round_.epochs, round_.seconds, self._trial.fitness, seed, self._trial.top_speed_mm_s),
            operator_mark=robot.operator_mark,
            give_up_below=round_.give_up_below,
            reset=self._trial.reset,
        )
        result.fitness, result.robot_s = evaluation.fitness, evaluation.robot_s
        result.left_out = sum(epoch.missing + epoch.implausible for epoch in evaluation.epochs)
        result.speeds_from, result.battery = evaluation.speeds_from, evaluation.battery

    def _step_through(
        self, robot: _Robot, round_: Round, source: Source, seed: int, result: Result, cancelled: threading.Event
    ) -> None:
        stepped = robot.stepped
        assert stepped
        wished, steps = self._prepare((), ["descriptor"]) if round_.describe else (), stepped.steps
        with Client(robot.socket, robot.client.began) as stepped.client:
            makes = (functools.partial(registry.build, source, stepped.robot, seed + k) for k in range(round_.epochs))
            epochs = [scored_episode(stepped, make, round_.seconds, wished, cancelled) for make in makes]
            result.battery = stepped.client.status().battery
        result.fitness = statistics.fmean(epoch.fitness for epoch in epochs)
        result.robot_s = (stepped.steps - steps) * self._trial.period_s
        result.left_out, result.speeds_from = sum(epoch.left_out for epoch in epochs), stepped.seen.speeds_from
        if wished:
            result.descriptor = np.mean([epoch.descriptor or () for epoch in epochs], axis=0).round(6).tolist()

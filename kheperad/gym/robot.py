"""A robot behind its daemon as an environment. If the next step does not come within the lease, it stops."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
from msgspec.structs import replace

from kheperad.api import KheperaError, Reading
from kheperad.client import Client, Refused
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.scoring.stepped import LEASE_S, SteppedRobot, misfit
from kheperad.gym.spaces import Floats, experiment_of, needs_of, spaces, unforeseen, wheels_mm_s, within
from kheperad.tasks.checked import Unobserved
from kheperad.tasks.episode import MOST_LOST, Fitness, Trial
from kheperad.tasks.loading import OwnTask
from kheperad.tasks.readings import prepare


class RobotEnv(gymnasium.Env[Floats, Floats]):
    def __init__(
        self,
        socket: str | Path | None = None,
        senses: str | Sequence[str] | None = None,
        trial: Trial | None = None,
        fitness: Fitness | None = None,
        lease_s: float = LEASE_S,
        render_mode: None = None,
        experiment: Experiment | str | Path | None = None,
        task: OwnTask | str | None = None,
        seconds: float | None = None,
    ) -> None:
        experiment, task = experiment_of(experiment, task, seconds)
        experiment = replace(experiment, trial=trial or experiment.trial)
        checked, client = experiment.checked_task(fitness, task), Client(socket)
        try:
            status = client.status()
            robot = replace(status.robot, task_inputs=tuple(checked.task.keeps))
            trial = replace(experiment.trial, period_s=robot.period_s)
            if cause := misfit(robot, trial):
                raise KheperaError(f"{client.path}: {cause}")
            methods = "ready", "update", "ends", "reward" if checked.has_reward else "fitness"
            prepare(checked, robot, trial, methods, arena=experiment.arena)
            self._needs = needs_of(senses, experiment, robot)
        except KheperaError:
            client.close()
            raise
        self._robot = SteppedRobot(checked, trial, experiment.arena, robot, status.operator_mark, lease_s)
        self._robot.client = client
        self._cycles, self._reward = trial.cycles(trial.seconds), 0.0
        self.observation_space, self.action_space = spaces(self._needs, robot)

    def _observation(self, reading: Reading) -> Floats:
        return within(self.observation_space, [v for name in self._needs.order for v in getattr(reading, name).values])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        """Drives clear of the walls, as before an epoch."""
        super().reset(seed=seed)
        self._reward = 0.0
        return self._observation(self._robot.begin(self._needs, whole=not self._robot.task.has_reward)), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        """If the wheel speeds cannot be true, the last reward is repeated and `info["measured"]` is false."""
        robot = self._robot
        if not robot.steps:
            raise gymnasium.error.ResetNeeded("call reset() before step().")
        left, right = wheels_mm_s(action, (2,), robot.trial.top_speed_mm_s).tolist()
        try:
            reading, ended = robot.cycle((left, right))
            measured, truncated = robot.seen.speeds_mm_s is not None, robot.episode.cycles >= self._cycles and not ended
            if ended or truncated:
                robot.release()
            if robot.task.has_reward and measured:
                self._reward = float(robot.task.reward(robot.episode.latest()).item())
            elif not robot.task.has_reward and (ended or truncated):
                self._reward = float(robot.task.fitness(robot.episode.so_far(self._cycles)).item())
            if robot.lost > max(1, MOST_LOST * self._cycles):
                raise Refused("noisy", f"this episode lost over {MOST_LOST:.0%} of its readings. Check the cable.")
        except Unobserved as missed:
            robot.release()
            raise unforeseen(robot.task, missed.sensor) from None
        except KheperaError:
            robot.release()
            raise
        info = {"measured": measured, "missing": robot.seen.missing, "late": robot.was_late}
        return self._observation(reading), self._reward, ended, truncated, info

    def __getstate__(self) -> object:
        raise TypeError("a robot's environment cannot be copied or pickled, since there is only one robot.")

    def close(self) -> None:
        self._robot.release()
        self._robot.client.close()

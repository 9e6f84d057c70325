"""One simulated robot as an environment."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from kheperad.evolve.experiment import Experiment
from kheperad.gym.cohort import Cohort, Setting
from kheperad.gym.spaces import Floats, experiment_of, unforeseen
from kheperad.tasks.checked import Unobserved
from kheperad.tasks.episode import Fitness
from kheperad.tasks.loading import OwnTask

Info = dict[str, Any]


class SimulatedEnv(gymnasium.Env[Floats, Floats]):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (gymnasium declares it so)

    def __init__(
        self,
        senses: str | Sequence[str] | None = None,
        experiment: Experiment | str | Path | None = None,
        fitness: Fitness | None = None,
        render_mode: str | None = None,
        task: OwnTask | str | None = None,
        seconds: float | None = None,
    ) -> None:
        experiment, task = experiment_of(experiment, task, seconds)
        self._setting = setting = Setting(experiment, senses, fitness, task, None, render_mode)
        self.metadata = self.metadata | {"render_fps": 1 / experiment.trial.period_s}
        self.observation_space, self.action_space = setting.observation_space, setting.action_space
        self.render_mode = render_mode
        self._cohort: Cohort | None = None
        self._has_ended = False
        self._spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """The length of an episode depends on the experiment, so it cannot be registered."""
        self._spec = spec and dataclasses.replace(spec, max_episode_steps=self._setting.cycles)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._cohort = Cohort(self._setting, self.np_random.integers(2**32, size=1, dtype=np.uint32))
        self._has_ended = False
        return self._observed(self._cohort)

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, Info]:
        """As in the vector environment, a step after the end begins a new episode."""
        if (cohort := self._cohort) is None:
            raise gymnasium.error.ResetNeeded("call reset() before step().")
        if self._has_ended:
            observation, info = self.reset()
            return observation, 0.0, False, False, info
        try:
            reward, terminated, truncated, success = cohort.step_alone(action)
        except Unobserved as missed:
            self._cohort = None
            raise unforeseen(self._setting.task, missed.sensor) from None
        self._has_ended = terminated or truncated
        observation, info = self._observed(cohort)
        if self._has_ended and self._setting.task.has_success:
            info["is_success"] = success
        return observation, reward, terminated, truncated, info

    def _observed(self, cohort: Cohort) -> tuple[Floats, Info]:
        observation, pose, touching = cohort.seen_alone()
        return observation, {"pose": pose, "touching": touching}

    def render(self) -> NDArray[np.uint8] | None:
        if self.render_mode is None or self._cohort is None:
            return None
        from kheperad.gym.frames import frame

        return frame(self._cohort, 0)

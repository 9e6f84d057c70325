"""The simulator as an environment. An episode is one epoch, and a step's reward is the task's for that cycle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from kheperad.api import KheperaError, installed
from kheperad.evolve.experiment import Experiment, load_experiment
from kheperad.gym.spaces import EACH_CYCLE, Floats, needs_of, rewarding, spaces, unforeseen, wheels_mm_s, within
from kheperad.sim.simulator import Episodes, Simulator, unplaced
from kheperad.tasks.checked import Unobserved
from kheperad.tasks.episode import Fitness
from kheperad.tasks.functions import OfACycle
from kheperad.tasks.loading import OwnTask

MOST_SCENES = 64


@dataclass
class _Cohort:
    """Episodes that began together."""

    episodes: Episodes
    envs: NDArray[np.intp]
    going: NDArray[np.bool_]


class SimulatedVectorEnv(VectorEnv[Floats, Floats, NDArray[Any]]):
    """Each episode has a new scene, stripes and start. One that has ended begins anew with the next step."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012 (gymnasium declares it so)

    def __init__(
        self,
        num_envs: int = 1,
        senses: str | Sequence[str] = "proximity",
        experiment: Experiment | str | Path | None = None,
        fitness: Fitness | None = None,
        render_mode: None = None,
        task: OwnTask | None = None,
    ) -> None:
        if num_envs < 1 or render_mode is not None:
            raise KheperaError("num_envs must be 1 or more, and there is no render mode.")
        if isinstance(experiment, str | Path):
            experiment = load_experiment(file=experiment)
        experiment = experiment or load_experiment(changes={"robot": {"camera": "paper"}})
        self._task, self._trial = rewarding(experiment.checked_task(fitness, task)), experiment.trial
        robot, self._cycles = experiment.described_robot(self._task), self._trial.cycles(self._trial.seconds)
        self._in_loop, needs = isinstance(self._task.task, OfACycle), needs_of(senses, robot)
        if not self._in_loop:
            arena = self._task.scene(experiment.arena, np.random.default_rng(0))
            arrays = self._task.looks_at(EACH_CYCLE, robot, self._trial, arena)
            self._task.observed |= arrays.intersection(installed.names("sensor"))
        self._simulator, self._cohorts = Simulator(experiment, needs, self._task), list[_Cohort]()
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = spaces(needs, robot)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended: NDArray[np.bool_] | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._cohorts, self._ended = [self._begun(np.arange(self.num_envs))], np.zeros(self.num_envs, bool)
        return self._observed()

    def _begun(self, envs: NDArray[np.intp]) -> _Cohort:
        draws = [self.np_random] * min(len(envs), MOST_SCENES)
        scenes, own = self._simulator.scenes(draws, draws), np.arange(len(envs)) % len(draws)
        seeds = self.np_random.integers(2**32, size=len(envs), dtype=np.uint32)
        episodes = Episodes(self._simulator, scenes, unplaced(seeds, own), own, 0 if self._in_loop else self._cycles)
        return _Cohort(episodes, envs, np.ones(len(envs), bool))

    def step(self, actions: Floats) -> tuple[Floats, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        if self._ended is None:
            raise gymnasium.error.ResetNeeded("call reset() before step().")
        wheels = wheels_mm_s(actions, (self.num_envs, 2), self._trial.top_speed_mm_s)
        rewards, (terminated, truncated) = np.zeros(self.num_envs), np.zeros((2, self.num_envs), bool)
        for cohort in self._cohorts:
            cohort.going &= ~self._ended[cohort.envs]
        self._cohorts = [cohort for cohort in self._cohorts if cohort.going.any()]
        for cohort in self._cohorts:
            try:
                earned, ends = self._cycle(cohort, wheels[cohort.envs] * cohort.going[:, None])
            except Unobserved as missed:
                self._ended = None
                raise unforeseen(self._task, missed.sensor) from None
            envs, ends = cohort.envs[cohort.going], ends[cohort.going]
            rewards[envs], terminated[envs] = earned[cohort.going], ends
            truncated[envs] = ~ends & (cohort.episodes.cycles >= self._cycles)
        if self._ended.any():
            self._cohorts.append(self._begun(np.flatnonzero(self._ended)))
        self._ended = terminated | truncated
        observations, info = self._observed()
        return observations, rewards, terminated, truncated, info

    def _cycle(self, cohort: _Cohort, wheels: Floats) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        episodes = cohort.episodes
        episodes.sums[:] = 0
        episodes.steer(wheels)
        if self._in_loop:
            return episodes.sums.ravel()[: episodes.count], np.zeros(episodes.count, bool)
        now = episodes.latest()
        now.running = cohort.going[:, None]
        return self._task.reward(now)[:, 0], self._task.ends(now)[:, 0]

    def _observed(self) -> tuple[Floats, dict[str, Any]]:
        inputs = np.zeros((self.num_envs, self._simulator.senses.inputs.size), np.float32)
        info = {"pose": np.zeros((self.num_envs, 3), np.float32), "touching": np.zeros(self.num_envs, bool)}
        for cohort in self._cohorts:
            going = slice(None) if cohort.going.all() else cohort.going
            envs = slice(None) if len(self._cohorts) == 1 else cohort.envs[going]
            inputs[envs] = cohort.episodes.inputs()[going]
            for name, array in info.items():
                array[envs] = np.asarray(cohort.episodes.present(name))[going, 0]
        masks = {f"_{name}": np.ones(self.num_envs, bool) for name in info}
        return within(self.single_observation_space, inputs), {**info, **masks}


class SimulatedEnv(gymnasium.Env[Floats, Floats]):
    def __init__(self, **options: Any) -> None:
        self._one = SimulatedVectorEnv(1, **options)
        self.observation_space, self.action_space = self._one.single_observation_space, self._one.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._one.np_random = self.np_random
        observations, info = self._one.reset()
        return observations[0], _of_one(info)

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self._one.step(np.asarray(action)[None])
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), _of_one(info)


def _of_one(info: dict[str, Any]) -> dict[str, Any]:
    return {"pose": info["pose"][0], "touching": bool(info["touching"][0])}

"""The simulator as an environment. An episode is one epoch, and a step's reward is the task's for that cycle."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from kheperad.api.errors import KheperaError
from kheperad.evolve.experiment import Experiment, load_experiment
from kheperad.gym.task import Floats, needs_of, spaces, wheels_mm_s
from kheperad.sim import cycles
from kheperad.sim.simulator import Episodes, Simulator, unplaced
from kheperad.tasks.episode import Fitness

MOST_STRIPE_SETS = 64


class SimulatedVectorEnv(VectorEnv[Floats, Floats, NDArray[Any]]):
    """All robots begin and end their episodes together. Each episode has new stripes and starts."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012 (gymnasium declares it so)

    def __init__(
        self,
        num_envs: int = 1,
        senses: str = "proximity",
        experiment: Experiment | str | Path | None = None,
        fitness: Fitness | None = None,
        render_mode: None = None,
    ) -> None:
        if num_envs < 1 or render_mode is not None:
            raise KheperaError("num_envs must be 1 or more, and there is no render mode.")
        if isinstance(experiment, str | Path):
            experiment = load_experiment(file=experiment)
        self._experiment = experiment or load_experiment(changes={"robot": {"camera": "paper"}})
        robot, trial = self._experiment.described_robot(), self._experiment.trial
        self._needs, self._cycles = needs_of(senses, robot), trial.cycles(trial.seconds)
        self._simulator = Simulator(self._experiment, self._needs, self._experiment.checked_task(fitness))
        self._episodes: Episodes | None = None
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = spaces(self._needs, robot)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        draws = [self.np_random] * min(self.num_envs, MOST_STRIPE_SETS)
        scenes, own = self._simulator.scenes(draws, draws), np.arange(self.num_envs) % len(draws)
        seeds = self.np_random.integers(2**32, size=self.num_envs, dtype=np.uint32)
        self._episodes = Episodes(self._simulator, scenes, unplaced(seeds, own), own)
        return self._observations(self._episodes), {}

    def step(self, actions: Floats) -> tuple[Floats, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        if (episodes := self._episodes) is None:
            raise gymnasium.error.ResetNeeded("call reset() before step().")
        never = np.zeros(self.num_envs, bool)
        if episodes.cycles >= self._cycles:
            return self.reset()[0], np.zeros(self.num_envs), never, never.copy(), {}
        episodes.sums[:] = 0
        episodes.steer(wheels_mm_s(actions, (self.num_envs, 2), self._experiment.trial.top_speed_mm_s))
        info = {"touching": episodes.row(cycles.TOUCHING) > 0, "_touching": ~never}
        rewards, truncated = episodes.sums.ravel()[: self.num_envs].copy(), never | (episodes.cycles >= self._cycles)
        return self._observations(episodes), rewards, never, truncated, info

    def _observations(self, episodes: Episodes) -> Floats:
        return np.minimum(episodes.inputs(), 1, order="C")


class SimulatedEnv(gymnasium.Env[Floats, Floats]):
    def __init__(self, **options: Any) -> None:
        self._one = SimulatedVectorEnv(1, **options)
        self.observation_space, self.action_space = self._one.single_observation_space, self._one.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._one.np_random = self.np_random
        return self._one.reset()[0][0], {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        observations, rewards, _, truncated, info = self._one.step(np.asarray(action)[None])
        touching = bool(info and info["touching"][0])
        return observations[0], float(rewards[0]), False, bool(truncated[0]), {"touching": touching}

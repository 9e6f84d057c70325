"""Many simulated robots as one vector environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from kheperad.api import KheperaError
from kheperad.evolve.experiment import Experiment
from kheperad.gym.cohort import Cohort, Flags, Setting
from kheperad.gym.spaces import Floats, experiment_of, unforeseen, wheels_mm_s, within
from kheperad.tasks.checked import Unobserved
from kheperad.tasks.episode import Fitness
from kheperad.tasks.loading import OwnTask

Info = dict[str, Any]


@dataclass
class _Group:
    """A cohort, and the environments that it serves."""

    cohort: Cohort
    envs: NDArray[np.intp]
    present: Flags
    """False for a robot whose environment has gone on in another cohort."""


class SimulatedVectorEnv(VectorEnv[Floats, Floats, NDArray[Any]]):
    """Each episode has a new scene, stripes and start."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        senses: str | Sequence[str] | None = None,
        experiment: Experiment | str | Path | None = None,
        fitness: Fitness | None = None,
        render_mode: str | None = None,
        task: OwnTask | str | None = None,
        seconds: float | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        if num_envs < 1:
            raise KheperaError(f"num_envs must be 1 or more, not {num_envs}.")
        experiment, task = experiment_of(experiment, task, seconds)
        self._setting = setting = Setting(experiment, senses, fitness, task, max_episode_steps, render_mode)
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self._mode, "render_fps": 1 / experiment.trial.period_s}
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space, self.single_action_space = setting.observation_space, setting.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._groups: list[_Group] = []
        """Usually one, which takes each new episode in."""
        self._ended, self._all = np.zeros(num_envs, bool), np.ones(num_envs, bool)
        self._generators: dict[int, np.random.Generator] = {}
        """Of those that were given a seed of their own."""

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Floats, Info]:
        """With a list of seeds, each robot has the episodes of a single environment with its seed."""
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise KheperaError(f"reset_mask must be an array of {self.num_envs} booleans.")
        if not (self._groups or chosen.all()):
            raise gymnasium.error.ResetNeeded("reset all environments once before you pass a reset_mask.")
        self._seed(seed, np.flatnonzero(chosen).tolist())
        if chosen.any():
            self._begin(chosen)
        return self._observed()

    def _seed(self, seed: int | Sequence[int | None] | None, envs: list[int]) -> None:
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            self._generators = {env: self._generators[env] for env in self._generators.keys() - set(envs)}
        elif seed is not None:
            if len(seed) != self.num_envs:
                raise KheperaError(f"a list of seeds needs one for each of the {self.num_envs} environments.")
            self._generators |= {env: np.random.default_rng(seed[env]) for env in envs if seed[env] is not None}

    def _begin(self, chosen: Flags) -> None:
        envs = np.flatnonzero(chosen)
        seeds = self.np_random.integers(2**32, size=len(envs), dtype=np.uint32)
        for index, env in enumerate(envs.tolist() if self._generators else ()):
            if env in self._generators:
                seeds[index] = self._generators[env].integers(2**32, dtype=np.uint32)
        fresh = Cohort(self._setting, seeds, own_scenes=bool(self._generators))
        self._ended = self._ended & ~chosen
        if (
            len(self._groups) == 1
            and not chosen.all()
            and self._groups[0].cohort.episodes.take_in(envs, fresh.episodes)
        ):
            return
        for group in self._groups:
            group.present &= ~chosen[group.envs]
        self._groups = [group for group in self._groups if group.present.any()]
        self._groups.append(_Group(fresh, envs, np.ones(len(envs), bool)))

    def step(self, actions: Floats) -> tuple[Floats, NDArray[Any], Flags, Flags, Info]:
        any_ended = np.count_nonzero(self._ended)
        if not self._groups or (any_ended and self._mode is AutoresetMode.DISABLED):
            raise gymnasium.error.ResetNeeded("call reset() before step(), and for each episode that has ended.")
        try:
            rewards, terminated, truncated, solved = self._cycle(actions)
        except Unobserved as missed:
            self._groups = []
            raise unforeseen(self._setting.task, missed.sensor) from None
        if any_ended:
            for array in (rewards, terminated, truncated):
                array[self._ended] = 0
            self._begin(self._ended)
        self._ended = ended = terminated | truncated
        observations, info = self._observed()
        if self._setting.task.has_success and ended.any():
            info |= {"is_success": solved & ended, "_is_success": ended.copy()}
        if self._mode is AutoresetMode.SAME_STEP and ended.any():
            last = np.fromiter((row if over else None for row, over in zip(observations, ended, strict=True)), object)
            final = {"final_obs": last, "_final_obs": ended.copy(), "final_info": info, "_final_info": ended.copy()}
            self._begin(ended)
            observations, info = self._observed()
            info |= final
        return observations, rewards, terminated, truncated, info

    def _cycle(self, actions: Floats) -> Sequence[NDArray[Any]]:
        """Those whose episode has ended are stepped too, and what they earn means nothing."""
        if self.num_envs == 1 and np.shape(actions) == (1, 2):
            return [np.array((value,)) for value in self._groups[0].cohort.step_alone(actions[0])]
        wheels, outcomes = wheels_mm_s(actions, (self.num_envs, 2), self._setting.experiment.trial.top_speed_mm_s), []
        for group in self._groups:
            envs = slice(None) if len(self._groups) == 1 else group.envs
            group.cohort.episodes.steer_all(wheels[envs])
            outcomes.append(group.cohort.outcome(group.present & ~self._ended[envs]))
        return self._gathered(outcomes)

    def _gathered(self, parts: Sequence[Sequence[NDArray[Any]]]) -> Sequence[NDArray[Any]]:
        """From some arrays for each cohort, to those arrays for all environments."""
        if len(parts) == 1:
            return parts[0]
        wholes = [np.zeros((self.num_envs, *array.shape[1:]), array.dtype) for array in parts[0]]
        for group, arrays in zip(self._groups, parts, strict=True):
            for whole, array in zip(wholes, arrays, strict=True):
                whole[group.envs[group.present]] = array[group.present]
        return wholes

    def _observed(self) -> tuple[Floats, Info]:
        if self.num_envs == 1:
            row, place, touches = self._groups[0].cohort.seen_alone()
            observations, pose, touching = row[None], place[None], np.array((touches,))
        else:
            episodes = [group.cohort.episodes for group in self._groups]
            inputs, pose, touching = self._gathered([(each.inputs(), *each.bodies()) for each in episodes])
            observations = within(self.observation_space, inputs)
        info = {"pose": pose, "_pose": self._all.copy(), "touching": touching, "_touching": self._all.copy()}
        return observations, info

    def render(self) -> tuple[NDArray[np.uint8], ...] | None:
        if self.render_mode is None:
            return None
        from kheperad.gym.frames import frame

        frames = {
            group.envs[robot]: frame(group.cohort, robot)
            for group in self._groups
            for robot in np.flatnonzero(group.present).tolist()
        }
        return tuple(frames[env] for env in sorted(frames))

"""The simulator as both simulated environments use it: episodes that run side by side, one cycle at a time.

Compiled code is called by its address, which differs in each process. So a copy is made anew, and given the state.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import KheperaError, installed
from kheperad.evolve.experiment import Experiment
from kheperad.gym.spaces import Floats, needs_of, spaces, wheels_mm_s
from kheperad.sim.scenes import Scenes
from kheperad.sim.simulator import Simulator, unplaced
from kheperad.sim.steered import SteeredEpisodes
from kheperad.tasks.episode import Fitness
from kheperad.tasks.functions import OfACycle
from kheperad.tasks.loading import OwnTask, admit

Flags = NDArray[np.bool_]
MOST_SCENES = 64
"""In a cohort whose robots have no seeds of their own. Beyond that, several share one."""


class Setting:
    """What all episodes of an environment have in common."""

    def __init__(
        self,
        experiment: Experiment,
        senses: str | Sequence[str] | None,
        fitness: Fitness | None,
        task: OwnTask | None,
        cycles: int | None,
        render_mode: str | None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise KheperaError(f'render_mode must be "rgb_array" or None, not {render_mode!r}.')
        if cycles is not None and cycles < 1:
            raise KheperaError(f"max_episode_steps must be 1 or more, not {cycles}.")
        self._arguments = experiment, senses, fitness, task, cycles, render_mode
        self.experiment, self.task, trial = experiment, experiment.checked_task(fitness, task), experiment.trial
        self.robot, self.cycles = experiment.described_robot(self.task), cycles or trial.cycles(trial.seconds)
        self.in_loop, needs = isinstance(self.task.task, OfACycle), needs_of(senses, experiment, self.robot)
        if not self.in_loop:
            arena = self.task.scene(experiment.arena, np.random.default_rng(0))
            methods = "update", "ends", "reward" if self.task.has_reward else "fitness", "success"
            arrays = self.task.looks_at(methods, self.robot, trial, arena)
            self.task.observed |= arrays.intersection(installed.names("sensor"))
        self.simulator = Simulator(experiment, needs, self.task)
        self.observation_space, self.action_space = spaces(needs, self.robot)
        self._only_scene: Scenes | None = None

    def scenes(self, seeds: NDArray[np.uint32]) -> Scenes:
        if self.task.draws_scenes or self.simulator.senses.sees:
            draws = list(map(np.random.default_rng, seeds))
            return self.simulator.scenes(draws, draws)
        self._only_scene = self._only_scene or self.simulator.scenes([])
        return self._only_scene

    def __getstate__(self) -> tuple[Any, ...]:
        return self._arguments, self.task.observed, self.experiment.task and self.experiment.task.source()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        arguments, observed, task_source = state
        if task_source:
            admit(task_source)
        Setting.__init__(self, *arguments)
        self.task.observed = observed


class Cohort:
    def __init__(self, setting: Setting, seeds: NDArray[np.uint32], own_scenes: bool = False) -> None:
        """With `own_scenes`, an episode depends on its seed alone, however many there are."""
        self.setting, self._seeds, self._own_scenes = setting, seeds, own_scenes
        drawn = seeds if own_scenes else seeds[:MOST_SCENES]
        scene, recorded = np.arange(len(seeds)) % len(drawn), 0 if setting.in_loop else setting.cycles
        bodies = unplaced(seeds, scene)
        self.episodes = SteeredEpisodes(setting.simulator, setting.scenes(drawn), bodies, scene, recorded)

    def outcome(self, going: Flags) -> tuple[NDArray[np.float64], Flags, Flags, Flags]:
        """Of the last cycle: reward, terminated, truncated and success. They hold only for those that are `going`.

        A task that judges only whole episodes gives its fitness as the last reward.
        """
        episodes, task, count = self.episodes, self.setting.task, len(going)
        rewards, ends, solved = np.zeros(count), np.zeros(count, bool), np.zeros(count, bool)
        is_over = episodes.began <= episodes.cycles - self.setting.cycles
        if self.setting.in_loop:
            rewards[:], episodes.sums[:] = episodes.sums.ravel()[:count], 0
            if not math.isfinite(rewards.sum()):
                raise KheperaError("the fitness function returned something that is not a finite number.")
            return rewards, ends, is_over, solved
        now = episodes.latest()
        now.running = going[:, None]
        if task.has_reward:
            rewards[:] = task.reward(now)[:, 0]
        if task.can_end:
            ends[:] = task.ends(now)[:, 0]
        if (task.has_success or not task.has_reward) and (ended := np.flatnonzero((ends | is_over) & going)).size:
            whole = episodes.whole(ended)
            if not task.has_reward:
                rewards[ended] = task.fitness(whole)
            solved[ended] = task.success(whole) if task.has_success else False
        return rewards, ends, is_over & ~ends, solved

    def step_alone(self, action: Floats) -> tuple[float, bool, bool, bool]:
        """For a cohort of one, whose step takes less time than a few calls of numpy. Returns its `outcome`."""
        episodes, setting = self.episodes, self.setting
        top = setting.experiment.trial.top_speed_mm_s
        left, right = action.tolist() if type(action) is np.ndarray and action.shape == (2,) else (math.nan, math.nan)
        if -1 <= left <= 1 and -1 <= right <= 1:
            episodes.steer_first(left * top, right * top)
        else:
            episodes.steer_first(*wheels_mm_s(action, (2,), top).tolist())
        if setting.in_loop and math.isfinite(reward := episodes.sums.item(0)):
            episodes.sums[0, 0] = 0.0
            return reward, False, episodes.cycles >= setting.cycles, False
        rewards, terminated, truncated, solved = self.outcome(np.ones(1, bool))
        return rewards.item(), terminated.item(), truncated.item(), solved.item()

    def seen_alone(self) -> tuple[Floats, Floats, bool]:
        """Its observation, its pose, and whether it touches a wall."""
        episodes, space = self.episodes, self.setting.observation_space
        inputs = episodes.blocks[0, :, 0][episodes.feed]
        return np.minimum(np.maximum(inputs, space.low), space.high), *episodes.first_body()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.setting, self._seeds, self._own_scenes, self.episodes.snapshot()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Cohort.__init__(self, *state[:-1])
        self.episodes.restore(state[-1])

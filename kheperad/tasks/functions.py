"""Tasks that are plain functions: of a whole episode, or of one cycle's speeds as the paper's are."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kheperad.api import Episode, Task
from kheperad.tasks.episode import FITNESS, Fitness


class OfAnEpisode(Task):
    """`fitness(episode)`, and perhaps `success(episode)` and `descriptor(episode)`."""

    def __init__(self, functions: Mapping[str, Callable[..., Any]], options: Mapping[str, Any]) -> None:
        self.functions, self._options = functions, options

    def fitness(self, episodes: Episode) -> ArrayLike:
        return [self.functions["fitness"](episode, **self._options) for episode in episodes.each()]

    def success(self, episodes: Episode) -> ArrayLike:
        return list(map(self.functions["success"], episodes.each()))

    def descriptor(self, episodes: Episode) -> ArrayLike:
        if "descriptor" not in self.functions:
            return super().descriptor(episodes)
        return list(map(self.functions["descriptor"], episodes.each()))

    def defines(self, method: str) -> bool:
        return method in self.functions

    def source_of(self, method: str) -> Callable[..., Any]:
        return self.functions.get(method) or super().source_of(method)


class OfACycle(Task):
    """The mean of `function(left, right, proximity)`. The simulator compiles it into its loop."""

    def __init__(self, function: Fitness) -> None:
        self.function, self.reads_proximity = function, function not in FITNESS.values()

    def reward(self, episodes: Episode) -> ArrayLike:
        speeds = np.clip(episodes.speeds.astype(float) / episodes.top_speed_mm_s, -1, 1)
        nearest = episodes.proximity.max(axis=-1).astype(float) if self.reads_proximity else 0.0
        rewards: ArrayLike = np.vectorize(self.function, otypes=[float])(speeds[..., 0], speeds[..., 1], nearest)
        return rewards

    def source_of(self, method: str) -> Callable[..., Any]:
        return self.function

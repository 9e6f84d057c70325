"""A task is the question put to a controller. It is judged on the arrays of an episode."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from kheperad.api.arena import Arena
from kheperad.api.robot import Robot

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

Numbers: TypeAlias = "NDArray[Any]"


class Episode:
    """What happened in one episode, or in many at once.

    Arrays with a row for each cycle. Each sensor is one too, by its name, with its normalised values.

    A row holds what the sensors read, the speeds that were then commanded, and where that left the robot.
    A task's plain function gets one episode. The methods of a `Task` get many, along a first axis.
    """

    pose: Numbers
    """x and y in mm, and the heading in radians. Only a simulator knows it."""
    position: Numbers
    """The same x and y. Asking for them alone is quicker."""
    wheels: Numbers
    """Left and right, as commanded, in mm/s."""
    speeds: Numbers
    """Left and right, as measured, in mm/s."""
    touching: Numbers
    """Whether it touched a wall. Only a simulator knows."""
    gap_mm: Numbers
    """From its body to the nearest wall. Only a simulator knows."""
    running: Numbers
    """False after the cycle in which the task ended the episode."""
    lamps: Numbers
    """x, y and reach in mm, as (episodes, lamps, 3), after the last `update`. Only a simulator knows."""

    def __init__(
        self,
        fetch: Callable[[str], Numbers],
        robot: Robot,
        top_speed_mm_s: float,
        arenas: Sequence[Arena],
        scene: Any = 0,
    ) -> None:
        self._fetch, self._arenas, self._scene = fetch, arenas, scene
        self.robot, self.top_speed_mm_s, self.period_s = robot, top_speed_mm_s, robot.period_s

    def __getattr__(self, name: str) -> Numbers:
        if name.startswith("_"):
            raise AttributeError(name)
        array = self.__dict__[name] = self._fetch(name)
        return array

    @property
    def arena(self) -> Arena:
        """Of one episode."""
        arena: Arena = self._arenas[self._scene]
        return arena

    def of_scene(self, fact: Callable[[Arena], ArrayLike]) -> Numbers:
        """A fact of each episode's arena, such as where its lamp is, in a shape that fits any number of cycles."""
        import numpy as np

        return np.array([fact(arena) for arena in self._arenas], np.float32)[self._scene, None]

    def last(self, array: Numbers) -> Numbers:
        """Each episode's row for the cycle in which it ended."""
        import numpy as np

        rows: Numbers = array[np.arange(len(array)), self.running.sum(axis=1, dtype=np.int32) - 1]
        return rows

    def each(self) -> list[Episode]:
        """From many episodes to single ones, each cut off where it ended."""

        def one(index: int, cycles: int, scene: int) -> Episode:
            def fetch(name: str) -> Numbers:
                return getattr(self, name)[index, : None if name == "lamps" else cycles]  # type: ignore[no-any-return]

            return Episode(fetch, self.robot, self.top_speed_mm_s, self._arenas, scene)

        lengths = self.running.sum(axis=1).tolist()
        return list(map(one, range(len(lengths)), lengths, self._scene.tolist()))


def mean_reward(episodes: Episode, rewards: ArrayLike) -> NDArray[np.float64]:
    import numpy as np

    return np.where(episodes.running, rewards, 0).mean(axis=1, dtype=float)  # type: ignore[no-any-return]


class Task:
    """A task that can do more than a plain function: draw scenes, keep state, end early, or reward each cycle.

    Define `reward` or `fitness`, and any of the rest. Every array has the axes (episode, cycle, ...), so that
    one call serves a whole generation. The experiment's `task.options` are passed to `__init__`.
    """

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Named experiments, each as the tables of an experiment file."""
    keeps: Mapping[str, float] = {}
    """Numbers that `update` changes, with their first values. Each is an array of the episode, and an input
    that a controller may ask for as if it were a sensor."""
    descriptor_ranges: Sequence[tuple[float, float]] = ()
    """The lowest and highest value of each number that `descriptor` gives."""
    reset_s: float = 0.0
    """How long the reset drives, if that is to be more than the usual second. On a robot each episode begins where
    the last one ended, so this takes it away from a goal."""

    def scene(self, arena: Arena, random: np.random.Generator) -> Arena:
        """The arena of one simulated episode, from the experiment's. All of a generation meet the same ones."""
        return arena

    def ready(self, now: Episode) -> ArrayLike:
        """From one cycle's sensors: whether an episode may begin here. On a robot the reset drives on until it may,
        for up to a minute. The simulator puts the robot at the scene's start instead, and runs no reset."""
        return True

    def update(self, now: Episode) -> Mapping[str, ArrayLike]:
        """Called after each cycle, with that cycle alone. Returns new values for any of `keeps`, and for `lamps`."""
        return {}

    def ends(self, episodes: Episode) -> ArrayLike:
        """For each cycle, from that cycle alone: whether the episode ends with it."""
        return False

    def reward(self, episodes: Episode) -> ArrayLike:
        """For each cycle, from that cycle alone."""
        raise NotImplementedError

    def fitness(self, episodes: Episode) -> ArrayLike:
        """For each episode. By default the mean reward, in which the cycles after an early end count as 0."""
        return mean_reward(episodes, self.reward(episodes))

    def success(self, episodes: Episode) -> ArrayLike:
        """For each episode, whether it counts as solved."""
        raise NotImplementedError

    def descriptor(self, episodes: Episode) -> ArrayLike:
        """For each episode, a few numbers that say how it behaved. By default, where it ended."""
        return episodes.last(episodes.position)

    def defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Task, method)

    def source_of(self, method: str) -> Callable[..., Any]:
        """The function whose file and line an error in that method is given."""
        function: Callable[..., Any] = getattr(self, method)
        return function

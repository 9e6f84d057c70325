"""A task as the rest of the program calls it: its answers are checked, and its mistakes get their file and line."""

import contextlib
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Arena, Episode, KheperaError, Needs, Robot, Task, installed, unknown
from kheperad.api.errors import located
from kheperad.api.inputs import PIXELS, Channel
from kheperad.api.task import mean_reward
from kheperad.tasks.episode import Trial

Numbers = NDArray[Any]
ONLY_SIMULATED = ("pose", "position", "touching", "gap_mm", "lamps", "collisions", "stuck_cycles")
"""No robot can tell these."""
_WIDTHS = {"pose": (3,), "position": (2,), "wheels": (2,), "speeds": (2,)}


class Unobserved(BaseException):
    """The task has looked at a sensor that was not read. Whoever ran the episode adds it, and runs it again.

    It is no `Exception`, so that a task's own `except` does not catch it.
    """

    def __init__(self, sensor: str) -> None:
        self.sensor = sensor


class TaskFailed(KheperaError):
    """The task's own code raised, or gave an answer that cannot be used."""


def only_simulated(name: str) -> str:
    return f"the task needs `{name}`, which only a simulator knows, so it cannot run on a robot."


def episodes_of(
    arrays: Callable[[str], Numbers | None],
    robot: Robot,
    trial: Trial,
    arenas: Sequence[Arena],
    scene: NDArray[np.intp],
) -> Episode:
    """`arrays` gives None for one that it does not have."""

    def fetch(name: str) -> Numbers:
        if (array := arrays(name)) is not None:
            return array
        if name == "position" and (pose := arrays("pose")) is not None:
            return pose[..., :2]
        if name in installed.names("sensor"):
            raise Unobserved(name)
        if name in ONLY_SIMULATED:
            raise KheperaError(only_simulated(name))
        known = [*Episode.__annotations__, *installed.names("sensor"), *robot.task_inputs]
        raise AttributeError(f"an episode has an {unknown('array', name, known)}")

    return Episode(fetch, robot, trial.top_speed_mm_s, arenas, scene)


class CheckedTask:
    def __init__(self, task: Task, name: str) -> None:
        self.task, self.name = task, name
        self.observed: frozenset[str] = frozenset()
        """The sensors that it has been seen to look at."""
        self.keeps_state, self.can_end = task.defines("update"), task.defines("ends")
        self.draws_scenes, self.has_success = task.defines("scene"), task.defines("success")
        self.has_reward = task.defines("reward")
        if not (self.has_reward or task.defines("fitness")):
            raise KheperaError(f"the task {name} needs a method `fitness` or `reward`.")
        if not (isinstance(task.reset_s, int | float) and 0 <= task.reset_s <= 3600):
            raise KheperaError(f"the task {name}: `reset_s` must be a number of seconds, up to 3600.")
        if not isinstance(task.keeps, Mapping):
            raise KheperaError(f'the task {name}: `keeps` must be a dict, such as {{"battery": 1.0}}.')
        for key, value in task.keeps.items():
            if key in (*Episode.__annotations__, *ONLY_SIMULATED, *installed.names("sensor")) or hasattr(Episode, key):
                raise KheperaError(f"the task {name}: an episode has `{key}` already. Give it another name in `keeps`.")
            if not isinstance(value, numbers.Real) or not math.isfinite(value):
                raise KheperaError(f"the task {name}: `{key}` in `keeps` must begin as one finite number.")

    def reset_cycles(self, trial: Trial) -> tuple[int, int]:
        """At least, and at most."""
        shortest, longest = trial.reset_cycles
        more = max(0, trial.cycles(self.task.reset_s) - shortest)
        return shortest + more, longest + more

    def _place(self, method: str) -> tuple[str | None, str]:
        """The file of that method, and how to name it in a message."""
        code = getattr(inspect.unwrap(self.task.source_of(method)), "__code__", None)
        if code is None:
            return None, f"the task {self.name}"
        return code.co_filename, f"{code.co_filename}, line {code.co_firstlineno}: `{code.co_name}`"

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                return getattr(self.task, method)(*arguments)
        except (Exception, SystemExit) as error:
            raise TaskFailed(str(located(error, self._place(method)[0]))) from error

    def _numbers(self, method: str, answer: Any, shape: tuple[int, ...], what: str) -> Numbers:
        """A -1 in `shape` stands for any length."""
        try:
            array = np.asarray(answer)
            if array.dtype.kind not in "biuf":
                raise TypeError
            # Such as a mean without an axis, which would give every episode the same score.
            if array.ndim == 0 and (len(shape) == 1 or isinstance(answer, np.generic)):
                raise TypeError
            if -1 in shape:
                array = array.reshape(len(array) if len(array) == shape[0] else 0, -1)
            elif array.shape != shape:
                array = np.broadcast_to(array if array.ndim in (0, len(shape)) else np.empty(0), shape)
        except (TypeError, ValueError):
            got = " ".join(repr(answer[0] if isinstance(answer, list) and answer else answer).split())[:60]
            raise TaskFailed(f"{self._place(method)[1]} must give {what}, not {got}.") from None
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise TaskFailed(f"{self._place(method)[1]} gave NaN or infinity, which is not a finite number.")
        return array

    def _for_each(self, method: str, episodes: Episode, what: str, *more: int) -> Numbers:
        return self._numbers(method, self._call(method, episodes), (len(episodes.running), *more), what)

    def scene(self, arena: Arena, random: np.random.Generator) -> Arena:
        if not isinstance(drawn := self._call("scene", arena, random), Arena):
            raise TaskFailed(f"{self._place('scene')[1]} must give an Arena.")
        return drawn

    def update(self, now: Episode) -> Mapping[str, Numbers]:
        changes = self._call("update", now)
        if not isinstance(changes, Mapping) or not {*self.task.keeps, "lamps"}.issuperset(changes):
            raise TaskFailed(f"{self._place('update')[1]} must give a dict whose keys are in `keeps`, or `lamps`.")
        shapes = {name: getattr(now, name).shape for name in changes}
        return {
            name: self._numbers("update", changes[name], shape, f"`{name}` the shape {shape}")
            for name, shape in shapes.items()
        }

    def ends(self, episodes: Episode) -> Numbers:
        return self._for_each("ends", episodes, "true or false for each cycle", episodes.running.shape[1]).astype(bool)

    def ready(self, now: Episode) -> Numbers:
        return self._for_each("ready", now, "true or false for each cycle", 1).astype(bool)

    def reward(self, episodes: Episode) -> Numbers:
        """0 after an episode's end, whatever the task makes of those cycles."""
        answer = self._call("reward", episodes)
        if isinstance(answer, np.ndarray) and answer.dtype.kind == "f" and answer.shape == episodes.running.shape:
            answer = np.where(episodes.running, answer, 0) if self.can_end else answer
        return self._numbers("reward", answer, episodes.running.shape, "a number for each cycle of each episode")

    def cut_short(self, episodes: Episode) -> None:
        """Marks the cycles after each episode's end."""
        if self.can_end:
            ends = self.ends(episodes)
            last = np.where(ends.any(axis=1), ends.argmax(axis=1), ends.shape[1])
            episodes.running = np.arange(ends.shape[1]) <= last[:, None]

    def fitness(self, episodes: Episode) -> NDArray[np.float64]:
        if self.task.defines("fitness"):
            return self._for_each("fitness", episodes, "one number for each episode").astype(float)
        return mean_reward(episodes, self.reward(episodes))

    def success(self, episodes: Episode) -> Numbers | None:
        return self._for_each("success", episodes, "true or false for each episode") != 0 if self.has_success else None

    def descriptor(self, episodes: Episode) -> NDArray[np.float64]:
        return self._for_each("descriptor", episodes, "the same few numbers for each episode", -1).astype(float)

    def looks_at(self, methods: Collection[str], robot: Robot, trial: Trial, arena: Arena) -> set[str]:
        """The arrays that those methods ask for, in a rehearsal with made-up values. For where an episode cannot
        simply be run again. An array that a method needs only now and then may be missed."""
        asked, length = set[str](), trial.cycles(trial.seconds)
        with contextlib.suppress(KheperaError):  # without its scene, a method may fail before it asks for anything
            arena = self.scene(arena, np.random.default_rng(0))
        needs = Needs(pixels=robot.camera.spread(min(PIXELS, robot.camera.pixels)) if robot.camera else ())

        def made_up(name: str, cycles: int) -> Numbers | None:
            asked.add(name)
            if name == "lamps":
                return np.ones((1, len(arena.all_lamps), 3), np.float32)
            if name in ("running", "touching"):
                return np.full((1, cycles), name == "running")
            if name in installed.names("sensor") and name not in _WIDTHS:
                return np.full((1, cycles, Channel(name, needs, robot, 0).width), 0.5, np.float32)
            known = name in (*_WIDTHS, *ONLY_SIMULATED, *robot.task_inputs)
            return np.full((1, cycles, *_WIDTHS.get(name, ())), 0.5, np.float32) if known else None

        for method in methods:
            if method in ("reward", "success") and not self.task.defines(method):
                continue
            cycles = 1 if method in ("update", "ready") else length
            episodes = episodes_of(lambda name: made_up(name, cycles), robot, trial, [arena], np.zeros(1, np.intp))  # noqa: B023
            with contextlib.suppress(KheperaError):  # made-up values may well puzzle it
                getattr(self, method)(episodes)
        return asked - {"running"}

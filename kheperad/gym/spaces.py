"""What the simulated and the real environment have in common: what is seen, what can be done, and the reward."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from kheperad.api import Inputs, KheperaError, Needs, Robot, Sensor, needs_for
from kheperad.tasks.checked import CheckedTask

SENSES: dict[str, tuple[Sensor, ...]] = {"camera": ("pixels",), "both": ("proximity", "pixels")}
FROM_0_TO_1 = ("proximity", "ambient", "floor", "pixels", "brightest", "darkest")
UNBOUNDED = 1e9
"""Gymnasium's checker warns of an infinite bound."""
EACH_CYCLE = ("update", "ends", "reward")
"""The methods of a task that an environment calls."""

Floats = NDArray[np.float32]


def needs_of(senses: str | Sequence[Sensor], robot: Robot) -> Needs:
    try:
        needs = needs_for(SENSES.get(senses, (senses,)) if isinstance(senses, str) else senses, robot)
        Inputs(needs, robot)
    except KheperaError as error:
        raise KheperaError(f"senses={senses!r}: {error}") from error
    return needs


def spaces(needs: Needs, robot: Robot) -> tuple[Any, Any]:
    """Observations are a controller's inputs, as one row. Actions are the wheels' parts of top speed."""
    channels = Inputs(needs, robot).channels
    bounds = [
        (0, 1) if name in FROM_0_TO_1 else (-UNBOUNDED, UNBOUNDED) for name in channels for _ in channels[name].span
    ]
    low, high = np.array(bounds, np.float32).T
    return Box(low, high, dtype=np.float32), Box(-1, 1, (2,), np.float32)


def within(space: Any, inputs: Any) -> Floats:
    return np.ascontiguousarray(np.clip(inputs, space.low, space.high), np.float32)


def rewarding(task: CheckedTask) -> CheckedTask:
    if not task.has_reward:
        raise KheperaError(
            f"the task {task.name} judges only whole episodes. For Gymnasium, make it a class with a `reward`."
        )
    return task


def unforeseen(task: CheckedTask, sensor: Sensor) -> KheperaError:
    """For a task that looks at a sensor only now and then. The cycle cannot be run again."""
    task.observed |= {sensor}
    return KheperaError(f"the task {task.name} looks at `{sensor}`, which this episode did not read. Call reset().")


def wheels_mm_s(actions: Any, shape: tuple[int, ...], top_speed_mm_s: float) -> Floats:
    given = np.asarray(actions, np.float32)
    if given.shape != shape or not np.isfinite(given).all():
        raise KheperaError(f"an action must be finite numbers of shape {shape}, not {repr(actions)[:80]}.")
    return np.clip(given, -1, 1) * np.float32(top_speed_mm_s)

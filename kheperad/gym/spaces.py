"""What the simulated and the real environment have in common: what is seen, what can be done, and the reward."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from kheperad.api import Inputs, KheperaError, Needs, Robot, Sensor, needs_for, registry
from kheperad.evolve.experiment import Experiment, load_experiment
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.loading import OwnTask

SENSES: dict[str, tuple[Sensor, ...]] = {"camera": ("pixels",), "both": ("proximity", "pixels")}
FROM_0_TO_1 = ("proximity", "ambient", "floor", "pixels", "brightest", "darkest")
UNBOUNDED = 1e9
"""Gymnasium's checker warns of an infinite bound."""

Floats = NDArray[np.float32]


def experiment_of(
    experiment: Experiment | str | Path | None, task: OwnTask | str | None, seconds: float | None = None
) -> tuple[Experiment, OwnTask | None]:
    """A task's name goes into the experiment, which is then by default that task's preset."""
    changes: dict[str, Any] = {"task": {"name": task}} if isinstance(task, str) else {}
    changes |= {} if seconds is None else {"trial": {"seconds": seconds}}
    if isinstance(experiment, Experiment):
        experiment = load_experiment(changes=changes, base=experiment.tables()) if changes else experiment
    else:
        preset = task if experiment is None and isinstance(task, str) and task.lower() in registry.presets() else None
        base = None if experiment else {"robot": {"camera": "paper"}}
        experiment = load_experiment(preset, experiment, changes, base)
    return experiment, None if isinstance(task, str) else task


def needs_of(senses: str | Sequence[Sensor] | None, experiment: Experiment, robot: Robot) -> Needs:
    """By default the `inputs` of the experiment's controller, or else proximity."""
    senses = experiment.controller.get("inputs") or "proximity" if senses is None else senses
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
    """A copy. numpy's `clip` takes several times as long."""
    low, high = space.low, space.high
    observations: Floats = np.minimum(np.maximum(inputs, low, dtype=np.float32, order="C"), high)
    return observations


def unforeseen(task: CheckedTask, sensor: Sensor) -> KheperaError:
    """For a task that looks at a sensor only now and then. The cycle cannot be run again."""
    task.observed |= {sensor}
    return KheperaError(f"the task {task.name} looks at `{sensor}`, which this episode did not read. Call reset().")


def wheels_mm_s(actions: Any, shape: tuple[int, ...], top_speed_mm_s: float) -> Floats:
    given = np.asarray(actions, np.float32)
    if given.shape != shape or not np.isfinite(given).all():
        raise KheperaError(f"an action must be finite numbers of shape {shape}, not {repr(actions)[:80]}.")
    return np.minimum(np.maximum(given, -1), 1) * np.float32(top_speed_mm_s)

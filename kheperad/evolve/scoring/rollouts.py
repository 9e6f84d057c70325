"""Runs any controller in the simulator, on scenes, stripes and starts that training never draws."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import Arena, Controller, Episode, KheperaError, Robot, Source, registry
from kheperad.api.blocks import Batch, BatchController, columns
from kheperad.evolve.experiment import conditions_for
from kheperad.sim.kernels.steps import batch_of_controller
from kheperad.sim.outcomes import Outcomes, rehearse, simulate
from kheperad.sim.simulator import Simulator, unplaced
from kheperad.sim.stepping import Watch
from kheperad.tasks.checked import CheckedTask, Unobserved
from kheperad.tasks.conditions import Conditions, Stream, stream
from kheperad.tasks.episode import Fitness
from kheperad.tasks.loading import OwnTask

CYCLES_AT_ONCE = 2**17
TRIALS_AT_ONCE = 256
GREY = 0.5
Build = Callable[[Robot, int], Controller]
"""Makes a fresh controller from a seed."""


def unseen_trials(
    source: Source,
    conditions: Conditions,
    task: CheckedTask,
    trials: int,
    seed: int = 0,
    blind: bool = False,
    watch: Watch | None = None,
    silenced: Collection[int] = (),
    build: Build | None = None,
) -> Iterator[Outcomes]:
    """With their episodes, some at a time. `watch` is shown their controllers after each cycle.

    `silenced` are inputs that it gets as 0. With `build`, `source` only names the controller.
    """
    robot, cycles = conditions.described_robot(task), conditions.trial.cycles(conditions.trial.seconds)
    make = build or functools.partial(registry.build, source)
    controller = make(robot, seed)

    def controllers(seeds: NDArray[np.uint32]) -> Batch | list[Controller]:
        if (batch := batch_of_controller(controller, seeds)) and not watch:
            return batch
        made = [make(robot, int(seed)) for seed in seeds]
        for one, state in zip(made, columns(batch.state, len(seeds)) if batch else (), strict=False):
            if isinstance(one, BatchController):
                one.restore(state.tobytes())  # so that watching a trial does not change its luck
        return made

    try:
        simulator = Simulator(conditions, controller.needs, task)
        simulator.silenced = silenced
        if blind and not any(channel.kind.on_camera for channel in simulator.senses.inputs.channels.values()):
            raise KheperaError("uses no camera, so blinding it would change nothing.")
        rehearse(controller, simulator)
        at_once = max(16, min(TRIALS_AT_ONCE, CYCLES_AT_ONCE // cycles))
        for first in range(0, trials, at_once):
            draws = [stream(seed, Stream.UNSEEN, trial) for trial in range(first, min(trials, first + at_once))]
            body_seeds, seeds = np.array([draw.integers(2**32, size=2, dtype=np.uint32) for draw in draws]).T.copy()
            own = np.arange(len(draws))
            yield simulate(
                *(simulator, simulator.scenes(draws, draws), unplaced(body_seeds, own, *(GREY, GREY) * blind), own),
                *(functools.partial(controllers, seeds), conditions.trial.seconds),
                wanted=("episodes", "success"),
                watch=watch,
            )
    except KheperaError as error:
        raise KheperaError(f"{source.name}: {error}") from error


class Rollout:
    """The arrays of an `Episode`, with a first axis of trials. After an early end they repeat its last row."""

    def __init__(self, run: Callable[[], list[Outcomes]], task: CheckedTask) -> None:
        self._run, self._task, self._parts = run, task, run()
        self.fitness = np.concatenate([part.fitness for part in self._parts])
        self.cycles = np.concatenate([part.cycles for part in self._parts]).astype(int)
        """How long each trial lasted."""
        solved = [part.success for part in self._parts if part.success is not None]
        self.success = np.concatenate(solved) if solved else None
        """None if the task does not say what counts as solved."""
        self.spikes: NDArray[np.bool_] | None = None
        """If asked for: (trial, cycle, update, neuron). `neurons` has their names."""
        self.neurons: list[str] = []

    @property
    def _episodes(self) -> list[Episode]:
        return [part.episodes for part in self._parts if part.episodes]

    @property
    def arenas(self) -> list[Arena]:
        return [one.arena for episodes in self._episodes for one in episodes.each()]

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            array = np.concatenate([getattr(episodes, name) for episodes in self._episodes])
        except Unobserved:  # reading one more sensor changes nothing else
            self._task.observed |= {name}
            self._parts = self._run()
            return self[name]
        if name not in ("running", "lamps"):
            array = array[
                np.arange(len(array))[:, None], np.minimum(np.arange(array.shape[1]), self.cycles[:, None] - 1)
            ]
        self.__dict__[name] = array
        return array

    def __getitem__(self, name: str) -> NDArray[Any]:
        array: NDArray[Any] = getattr(self, name)
        return array


def rollout(
    file_or_name: str | Path | Source,
    experiment: Conditions | str | Path | None = None,
    trials: int = 20,
    seed: int = 0,
    *,
    spikes: bool = False,
    blind: bool = False,
    fitness: Fitness | None = None,
    task: OwnTask | None = None,
) -> Rollout:
    """The trials of `khepera-evolve test`, as arrays. `experiment` is by default the controller's own."""
    if trials < 1:
        raise KheperaError(f"trials must be 1 or more, not {trials}.")
    source = file_or_name if isinstance(file_or_name, Source) else registry.read_source(file_or_name)
    conditions = experiment if isinstance(experiment, Conditions) else conditions_for(source, experiment)
    checked = conditions.checked_task(fitness, task)
    result = Rollout(lambda: list(unseen_trials(source, conditions, checked, trials, seed, blind)), checked)
    if spikes:
        raster = _Raster(source.name)
        for _ in unseen_trials(source, conditions, checked, trials, seed, blind, raster.add):
            raster.end_of_trials()
        result.spikes, result.neurons = np.concatenate(raster.parts), raster.neurons
    return result


class _Raster:
    def __init__(self, name: str) -> None:
        self._name, self._cycles = name, list[NDArray[np.bool_]]()
        self.parts: list[NDArray[np.bool_]] = []
        self.neurons: list[str] = []

    def add(self, controllers: Sequence[Controller]) -> None:
        shown = [controller.telemetry() for controller in controllers]
        if "spikes" not in shown[0]:
            raise KheperaError("it has no spikes.")
        self.neurons = list(shown[0]["spikes"])
        raster = np.zeros((len(shown), int(shown[0].get("updates", 1)), len(self.neurons)), bool)
        for trial, telemetry in enumerate(shown):
            for neuron, updates in enumerate(telemetry["spikes"].values()):
                for update in updates:
                    raster[trial, int(update), neuron] = True
        self._cycles.append(raster)

    def end_of_trials(self) -> None:
        self.parts.append(np.stack(self._cycles, axis=1))
        self._cycles = []

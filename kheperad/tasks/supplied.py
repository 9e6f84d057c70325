"""Lets a controller that needs a task's inputs, such as a battery's charge, drive a robot outside any experiment.

What needs numpy is imported only for such a controller, since `kheperactl` and every worker import this.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from kheperad.api import Arena, Controller, KheperaError, Reading, Robot, Source, Wheels, convert, registry
from kheperad.api.controller import checked_wheels
from kheperad.api.genome_file import GenomeFile
from kheperad.tasks.episode import Trial

if TYPE_CHECKING:
    from kheperad.tasks.checked import CheckedTask


class _Snapshot(msgspec.Struct, array_like=True):
    controller: bytes
    kept: dict[str, float]
    last: tuple[Reading, Wheels] | None


class Supplied(Controller):
    """A controller with its task's `update` beside it. Its own `needs` are real sensors only."""

    def __init__(self, controller: Controller, task: "CheckedTask", robot: Robot, trial: Trial) -> None:
        from kheperad.tasks.readings import LiveEpisode, prepare, robot_needs

        task.can_end = False  # it drives until it is stopped, and `ends` may need what no robot knows
        prepare(task, robot, trial, needed=["update"])
        self._controller, self._task_name = controller, task.name
        self._episode = LiveEpisode(task, controller.needs, robot, trial, whole=False)
        self._last: tuple[Reading, Wheels] | None = None
        self.needs = robot_needs(controller.needs, task, robot)
        seen = task.looks_at(["update"], replace(robot, task_inputs=tuple(task.task.keeps)), trial, Arena())
        if "speeds" in seen and "speeds" not in self.needs.sensors:
            self.needs = replace(self.needs, sensors=(*self.needs.sensors, "speeds"))

    def step(self, reading: Reading) -> Wheels:
        """A cycle's speeds come with the next reading, so the task hears of each cycle at the start of the next."""
        from kheperad.tasks.checked import Unobserved

        if self._last:
            speeds = reading.speeds.values
            try:
                self._episode.add(*self._last, (speeds[0], speeds[1]) if speeds else None)
            except Unobserved as error:
                raise KheperaError(
                    f"the task {self._task_name} looked at `{error.sensor}`, which is not being read. "
                    "Its `update` must look at the same sensors in every cycle."
                ) from None
        wheels = checked_wheels(self._controller.step(self._episode.given(reading)))
        self._last = reading, wheels
        return wheels

    def telemetry(self) -> Mapping[str, Any]:
        return {**self._controller.telemetry(), "task_inputs": dict(self._episode.kept)}

    def snapshot(self) -> bytes | None:
        own = self._controller.snapshot()
        return None if own is None else msgspec.msgpack.encode(_Snapshot(own, self._episode.kept, self._last))

    def restore(self, snapshot: bytes) -> None:
        state = msgspec.msgpack.decode(snapshot, type=_Snapshot)
        self._controller.restore(state.controller)
        self._episode.kept.update(state.kept)
        self._last = state.last


def _task_of(file: GenomeFile) -> "CheckedTask":
    from kheperad.tasks.loading import TaskTable

    needs = f"it needs `{file.task_inputs[0]}` from"
    if not file.experiment.get("task"):
        raise KheperaError(f"{needs} a task that it does not name. Evolve it with an installed task in [task].")
    table = convert(file.experiment["task"], TaskTable, "its task")
    if table.file:
        raise KheperaError(
            f"{needs} the task {table.name}, and a genome never runs code from a file. Install the task as a "
            "package, and evolve with its name."
        )
    task = table.task()
    if lacking := [name for name in file.task_inputs if name not in task.task.keeps]:
        raise KheperaError(f"it needs `{lacking[0]}`, which the installed task {task.name} does not give.")
    return task


def build(source: Source, robot: Robot, seed: int) -> Controller:
    """As `registry.build`, but what it returns needs nothing except a robot's readings."""
    file = registry.stored_genome(source)
    controller = registry.build(source, robot, seed)
    if file is None or not file.task_inputs:
        return controller
    try:
        trial = convert(file.experiment.get("trial", {}), Trial, "its trial")
        return Supplied(controller, _task_of(file), robot, replace(trial, period_s=robot.period_s))
    except KheperaError as error:
        raise KheperaError(f"{source.name}: {error}") from error

"""An episode on a robot, whose arrays grow from its readings one cycle at a time."""

from collections.abc import Collection, Mapping

import numpy as np
from msgspec.structs import replace

from kheperad.api import Arena, Episode, Inputs, KheperaError, Needs, Reading, Robot, Sample, Wheels, installed
from kheperad.api.inputs import PIXELS, Channel
from kheperad.tasks.checked import ONLY_SIMULATED, CheckedTask, Numbers, episodes_of, only_simulated
from kheperad.tasks.episode import Trial

SCORING = ("ready", "update", "ends", "fitness")
"""The methods without which there is no fitness."""


def prepare(
    task: CheckedTask,
    robot: Robot,
    trial: Trial,
    needed: Collection[str] = SCORING,
    wished: Collection[str] = (),
    arena: Arena = Arena(),  # noqa: B008 (it is frozen)
) -> set[str]:
    """Adds the sensors that these methods look at to `task.observed`. Returns those of the `wished` methods that
    a robot can serve, and refuses the task if it cannot serve one that is `needed`."""
    robot, served = replace(robot, task_inputs=tuple(task.task.keeps)), set()
    for method in (*needed, *wished):
        if method == "success" and not task.has_success:
            continue
        arrays = task.looks_at([method], robot, trial, arena)
        if unknowable := [name for name in ONLY_SIMULATED if name in arrays]:
            if method in needed:
                raise KheperaError(f"{task.name}: {only_simulated(unknowable[0])}")
            continue
        served.add(method)
        task.observed |= arrays.intersection(installed.names("sensor")) - {"speeds"}
    try:
        Inputs(robot_needs(Needs(), task, robot), robot)
    except KheperaError as error:
        raise KheperaError(f"the task {task.name}: {error}") from error
    return served.intersection(wished)


def robot_needs(needs: Needs, task: CheckedTask, robot: Robot) -> Needs:
    """What the robot is asked for, so that both the task and a controller with these `needs` are served."""
    sensors = tuple(sorted({*needs.sensors, *task.observed}.difference(task.task.keeps)))
    pixels = needs.pixels
    if robot.camera and "pixels" in sensors and not pixels:
        pixels = robot.camera.spread(min(PIXELS, robot.camera.pixels))
    return replace(needs, sensors=sensors, pixels=pixels, khepera_ring=False)


def as_asked(reading: Reading, channels: Mapping[str, Channel], kept: Mapping[str, float] = {}) -> Reading:
    """From the robot's own readings to those of a controller with these channels."""
    samples = {}
    for name, channel in channels.items():
        if name in kept:
            samples[name] = Sample((round(channel.units.raw(kept[name])),), (kept[name],))
        else:
            own = getattr(reading, name)
            samples[name] = channel.sample(own.raw, own.age_s) if channel.kind.on_a_khepera else own
    return Reading.of(samples)


class LiveEpisode:
    """Its readings are of `robot_needs`. With `whole` false it keeps only the last cycle, and so may go on for ever."""

    def __init__(
        self,
        task: CheckedTask,
        needs: Needs,
        robot: Robot,
        trial: Trial,
        arena: Arena = Arena(),  # noqa: B008 (it is frozen)
        whole: bool = True,
    ) -> None:
        self._task, self._trial, self._arena, self._whole = task, trial, arena, whole
        self._robot = replace(robot, task_inputs=tuple(task.task.keeps))
        self._channels = Inputs(needs, self._robot).channels
        self.kept = {name: float(value) for name, value in task.task.keeps.items()}
        self._rows: dict[str, list[object]] = {name: [] for name in (*task.observed, *self.kept, "wheels", "speeds")}
        self._speeds: Wheels = (0.0, 0.0)
        self.cycles = 0

    def given(self, reading: Reading) -> Reading:
        """What the controller gets: its own sensors as it asked for them, and the task's inputs."""
        return as_asked(reading, self._channels, self.kept)

    def add(self, reading: Reading, wheels: Wheels, speeds: Wheels | None) -> bool:
        """A cycle: what was read, what was then commanded, and the speeds measured after it. For speeds that are
        not known, the last known ones stand. Returns whether the task ends the episode with this cycle."""
        self._speeds, self.cycles = speeds or self._speeds, self.cycles + 1
        commanded = [units * self._robot.speed_unit_mm_s for units in self._robot.units(wheels)]
        row: dict[str, object] = {**self.kept, "wheels": commanded, "speeds": self._speeds}
        for name, rows in self._rows.items():
            if not self._whole:
                rows.clear()
            rows.append(row[name] if name in row else getattr(reading, name).values)
        if self._task.keeps_state:
            for name, value in self._task.update(self.latest()).items():
                self.kept[name] = self._rows[name][-1] = np.float32(value.item()).item()
        return self._task.can_end and bool(self._task.ends(self.latest()).item())

    def latest(self) -> Episode:
        """The last cycle alone."""
        return self._episode(slice(-1, None), 1, 1)

    def so_far(self, cycles: int) -> Episode:
        """Filled up to so many cycles with its last row, which are then not `running`."""
        return self._episode(slice(None), self.cycles, max(cycles, self.cycles))

    def _episode(self, span: slice, run: int, cycles: int) -> Episode:
        def array(name: str) -> Numbers | None:
            if name == "running":
                return np.arange(cycles)[None] < run
            if name not in self._rows:
                return None
            rows = np.array(self._rows[name][span], np.float32)[None, np.minimum(np.arange(cycles), run - 1)]
            rows.flags.writeable = False
            return rows

        return episodes_of(array, self._robot, self._trial, [self._arena], np.zeros(1, np.intp))

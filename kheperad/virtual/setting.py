"""Where the virtual robot is: a named arena, a task's scene, or what an experiment's file describes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from kheperad.api import Arena, KheperaError, Physics, Robot, convert, registry, unknown
from kheperad.api.settings import assignments, merged, read_toml, refuse_unknown_keys

ARENAS = {"stripes": {}, "white": {"stripes": False}}
KHEPERA_DIAMETER_MM = 55
CHANGEABLE_TABLES = ("arena", "physics")
OTHER_TABLES = ("preset", "controller", "search", "trial", "robot", "variation", "task")
"""An experiment's file has these too."""


class _Tables(Struct, frozen=True):
    arena: Arena = Arena()
    physics: Physics = Physics()
    task: dict[str, Any] | None = None


def _task_presets() -> dict[str, Mapping[str, Any]]:
    return {name: tables for name, tables in registry.presets().items() if "task" in tables}


def _tables_of(name: str) -> Mapping[str, Any]:
    if name in ARENAS:
        return {"arena": ARENAS[name]}
    if not Path(name).suffix and name.lower() in _task_presets():  # even beside a run's folder of that name
        return _task_presets()[name.lower()]
    if not (Path(name).suffix or os.path.lexists(name)):
        raise KheperaError(f"--arena: no such file, and an {unknown('arena', name, [*ARENAS, *_task_presets()])}")
    refuse_unknown_keys(tables := read_toml(Path(name)), CHANGEABLE_TABLES + OTHER_TABLES, name)
    preset = dict(_task_presets().get(str(tables["preset"]).lower(), {})) if "preset" in tables else {}
    return merged(preset, tables)


class Setting:
    """From the flags `--arena` and `--set`."""

    def __init__(self, name: str, changes: list[str]) -> None:
        refuse_unknown_keys(changed := assignments(changes), CHANGEABLE_TABLES, "--set")
        if isinstance(changed.get("physics"), dict) and "delay_s" in changed["physics"]:
            raise KheperaError("--set: physics.delay_s is for the batch simulator. Here the wire takes its own time.")
        self._name, self._where = name, f"{name}{' with --set' if changes else ''}"
        self._tables = merged(_tables_of(name), changed)
        robot = self._tables.get("robot") if "task" in self._tables else None
        self.model: str | None = str(robot["model"]) if isinstance(robot, dict) and "model" in robot else None
        """The robot that a task's experiment names."""

    def drawn(self, robot: Robot, seed: int) -> tuple[Arena, Physics]:
        """If a task draws the scenes, the seed chooses one. A named arena is the paper's, grown with the robot."""
        # These load numpy, and --help needs none of it.
        from kheperad.tasks.conditions import Stream, stream
        from kheperad.tasks.loading import TaskTable

        scale = max(1, round(robot.diameter_mm / KHEPERA_DIAMETER_MM)) if self._name in ARENAS else 1
        size = {"width_mm": Arena().width_mm * scale, "height_mm": Arena().height_mm * scale}
        tables = merged({"arena": size}, self._tables)
        used = convert({key: tables[key] for key in _Tables.__struct_fields__ if key in tables}, _Tables, self._where)
        if used.task is None:
            return used.arena, used.physics
        task = convert(used.task, TaskTable, f"{self._where}: [task]").read(Path(self._name).parent).task()
        return task.scene(used.arena, stream(seed, Stream.SCENES)), used.physics

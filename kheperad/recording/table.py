"""A recording as CSV: one row per frame, one column per number."""

import csv
import io
from pathlib import Path

from msgspec import Struct

from kheperad.api import Wheels
from kheperad.api.errors import KheperaError
from kheperad.host.files import spreadsheet_text
from kheperad.recording.files import Recording, created
from kheperad.rpc.scene import Pose

FIXED = (
    *("tick", "time", "state", "controller", "reason"),
    *("command_left_mm_s", "command_right_mm_s", "speed_left_mm_s", "speed_right_mm_s"),
    *("lateness_s", "sense_s", "think_s", "act_s"),
)
MOST_COLUMNS = 16_000
"""About what a spreadsheet opens."""

Column = tuple[str, int | str]


class _Telemetry(Struct, frozen=True):
    probes: dict[str, dict[str, float | None]] = {}
    spikes: dict[str, list[float]] = {}


class _Row(Struct):
    tick: int
    time: float
    state: str
    controller: str | None = None
    reason: str = ""
    sensors: dict[str, list[int]] = {}
    pixel_indices: tuple[int, ...] = ()
    telemetry: _Telemetry = _Telemetry()
    command_mm_s: Wheels | None = None
    speeds_mm_s: Wheels | None = None
    lateness_s: float = 0.0
    sense_s: float = 0.0
    think_s: float = 0.0
    act_s: float = 0.0
    pose: Pose | None = None

    def fixed(self) -> list[object]:
        return [
            *(self.tick, self.time, *map(spreadsheet_text, (self.state, self.controller, self.reason))),
            *(self.command_mm_s or ("", "")),
            *(self.speeds_mm_s or ("", "")),
            *(f"{seconds:.6f}" for seconds in (self.lateness_s, self.sense_s, self.think_s, self.act_s)),
        ]

    def numbers(self) -> dict[Column, float | None]:
        found: dict[Column, float | None] = {}
        for sensor, values in self.sensors.items():
            indices = self.pixel_indices if sensor == "pixels" else range(len(values))
            found.update(((sensor, index), value) for index, value in zip(indices, values, strict=False))
        for name, probe in self.telemetry.probes.items():
            found.update(((f"probe_{name}", key), value) for key, value in probe.items())
        if self.pose:
            found.update((("pose", key), getattr(self.pose, key)) for key in Pose.__struct_fields__)
        found.update((("spikes", name), len(updates)) for name, updates in self.telemetry.spikes.items())
        return found


def _in_order(seen: dict[Column, object]) -> list[Column]:
    """Sensors and probes by name, then the pose, then neurons as their controller lists them."""
    pose, spikes = ([column for column in seen if column[0] == name] for name in ("pose", "spikes"))
    others = set(seen) - {*pose, *spikes}
    return [*sorted(others, key=lambda column: (isinstance(column[1], str), column)), *pose, *spikes]


def export(recording: Recording, path: Path) -> int:
    """Returns the number of rows. It reads the file twice: first to learn which columns it needs."""
    seen: dict[Column, object] = {}
    for row in recording.decoded(_Row):
        seen.update(row.numbers())
        if len(seen) > MOST_COLUMNS:
            raise KheperaError(f"{recording.path}: has over {MOST_COLUMNS:,} numbers a tick, too many for CSV.")
    columns, count = _in_order(seen), 0
    with io.TextIOWrapper(created(path), "utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow([*FIXED, *(spreadsheet_text(f"{name}_{part}") for name, part in columns)])
        for row in recording.decoded(_Row):
            table.writerow([*row.fixed(), *map(row.numbers().get, columns)])
            count += 1
    return count

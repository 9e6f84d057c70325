"""A recording as CSV: one row per frame, one column per number."""

import csv
import io
from pathlib import Path
from typing import Any

from msgspec import Struct

from kheperad.api import Wheels
from kheperad.files import spreadsheet_text
from kheperad.recording.files import Recording, created

FIXED = (
    *("tick", "time", "state", "controller", "reason"),
    *("command_left_mm_s", "command_right_mm_s", "speed_left_mm_s", "speed_right_mm_s"),
    *("lateness_s", "sense_s", "think_s", "act_s"),
)


class _Sensors(Struct):
    sensors: dict[str, list[int]] = {}


class _Row(_Sensors, kw_only=True):
    tick: int
    time: float
    state: str
    controller: str | None = None
    reason: str = ""
    command_mm_s: Wheels | None = None
    speeds_mm_s: Wheels | None = None
    lateness_s: float = 0.0
    sense_s: float = 0.0
    think_s: float = 0.0
    act_s: float = 0.0


def export(recording: Recording, path: Path) -> int:
    """Returns the number of rows. It reads the file twice: first to learn which sensors are in it."""
    widths: dict[str, int] = {}
    for frame in recording.decoded(_Sensors):
        for sensor, values in frame.sensors.items():
            widths[sensor] = max(len(values), widths.get(sensor, 0))
    widths, count = dict(sorted(widths.items())), 0
    with io.TextIOWrapper(created(path), "utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(
            [*FIXED, *(spreadsheet_text(f"{name}_{k}") for name, width in widths.items() for k in range(width))]
        )
        for row in recording.decoded(_Row):
            cells: list[Any] = [
                row.tick,
                row.time,
                spreadsheet_text(row.state),
                spreadsheet_text(row.controller),
                spreadsheet_text(row.reason),
            ]
            cells += [*(row.command_mm_s or ("", "")), *(row.speeds_mm_s or ("", ""))]
            cells += [f"{seconds:.6f}" for seconds in (row.lateness_s, row.sense_s, row.think_s, row.act_s)]
            for sensor, width in widths.items():
                values = row.sensors.get(sensor, [])
                cells += values + [""] * (width - len(values))
            rows.writerow(cells)
            count += 1
    return count

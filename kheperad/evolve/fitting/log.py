"""A recording as arrays with a row for each tick. What was not read in a tick is NaN."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kheperad.api import KheperaError, Robot
from kheperad.recording.files import Recording
from kheperad.rpc.messages import Frame

Floats = NDArray[np.float64]
MOST_TICKS = 6000
"""Of driving. A fit gains little from more, so the rest of a long recording is not read."""
BREAK_TICKS = 10
"""A longer rest or gap is cut to this."""


@dataclass(frozen=True)
class Log:
    robot: Robot
    commands: Floats
    """In mm/s, as sent after the tick's readings. NaN where a person may have moved the robot."""
    speeds: Floats
    counters: Floats
    """In mm."""
    proximity: Floats
    """Shares of full scale, as controllers got them."""
    images: list[Floats | None]
    calibrated: bool
    notes: list[str]


def _table(rows: list[Any], width: int) -> Floats:
    return np.array([row if row and len(row) == width else [np.nan] * width for row in rows], float).reshape(-1, width)


def _driving(recording: Recording) -> tuple[list[Frame | None], Robot | None]:
    """None stands for a tick that is unknown, or in which the robot rested."""
    kept, robot, last, rested = list[Frame | None](), None, None, BREAK_TICKS
    for frame in recording.frames():
        robot = robot or (frame.keyframe.robot if frame.keyframe else None)
        if last is not None and frame.tick != last + 1:
            kept += [None] * (frame.tick - last - 1 if 0 < frame.tick - last <= BREAK_TICKS else BREAK_TICKS)
        last, rested = frame.tick, 0 if frame.state.moves else rested + 1
        if rested < BREAK_TICKS:
            kept.append(None if rested else frame)
        if len(kept) >= MOST_TICKS:
            break
    return kept, recording.robot or robot


def read_log(path: Path) -> Log:
    recording = Recording(path)
    frames, robot = _driving(recording)
    if robot is None or not any(frames):
        raise KheperaError(f"{path}: no controller drives in it, so there is nothing to fit.")
    width = len(robot.bearings_deg)
    raw = [frame and frame.sensors.get("proximity") for frame in frames]
    # A controller that asks for a Khepera's ring gets other numbers than the robot's, with no calibration too.
    same_ring = robot.model == "khepera" or not any(f and f.keyframe and f.keyframe.needs.khepera_ring for f in frames)
    given = [frame.reading.proximity.raw if frame and frame.reading and same_ring else () for frame in frames]
    calibrated = any(ours and theirs and ours != theirs for ours, theirs in zip(given, raw, strict=True))
    commands, held = [], None
    for frame in frames:  # the motors keep their last command
        commands.append(held := frame and (frame.command_mm_s or held))
    return Log(
        robot,
        _table(commands, 2),
        _table([frame and frame.sensors.get("speeds") for frame in frames], 2) * robot.speed_unit_mm_s,
        _table([frame and frame.sensors.get("counters") for frame in frames], 2) * robot.counter_step_mm,
        _table(given if calibrated else raw, width) / robot.proximity_max,
        [np.array(frame.sensors["pixels"]) / 255 if frame and "pixels" in frame.sensors else None for frame in frames],
        calibrated,
        recording.damage[:5],
    )

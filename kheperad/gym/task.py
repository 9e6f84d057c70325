"""What the simulated and the real environment have in common: what is seen, and what can be done."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from kheperad.api import Needs, Robot, Sensor
from kheperad.api.errors import KheperaError, unknown

SENSES: dict[str, tuple[Sensor, ...]] = {
    "proximity": ("proximity",),
    "camera": ("pixels",),
    "both": ("proximity", "pixels"),
}
PIXELS = 16

Floats = NDArray[np.float32]


def needs_of(senses: str, robot: Robot) -> Needs:
    if senses not in SENSES:
        raise KheperaError(unknown("senses", senses, SENSES))
    if senses != "proximity" and robot.camera is None:
        raise KheperaError(f"senses={senses!r} needs a robot with a camera.")
    return Needs(SENSES[senses], robot.camera.spread(PIXELS) if robot.camera and senses != "proximity" else ())


def spaces(needs: Needs, robot: Robot) -> tuple[Any, Any]:
    """Observations are the infrared readings and then the pixels. Actions are the wheels' parts of top speed."""
    size = len(robot.bearings_deg) * ("proximity" in needs.sensors) + len(needs.pixels)
    return Box(0, 1, (size,), np.float32), Box(-1, 1, (2,), np.float32)


def wheels_mm_s(actions: Any, shape: tuple[int, ...], top_speed_mm_s: float) -> Floats:
    given = np.asarray(actions, np.float32)
    if given.shape != shape or not np.isfinite(given).all():
        raise KheperaError(f"an action must be finite numbers of shape {shape}, not {repr(actions)[:80]}.")
    return np.clip(given, -1, 1) * np.float32(top_speed_mm_s)

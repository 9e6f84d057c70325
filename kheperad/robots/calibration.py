"""Evens out a robot's infrared sensors."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

from kheperad.api.errors import KheperaError
from kheperad.api.physics import Physics
from kheperad.api.robot import Robot

MOST_GAIN = 20.0
SEES_WALL = 0.05
SATURATED = 0.98


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """A reading becomes `(reading - floor) * gain`."""

    version: Literal[1]
    model: str
    floors: tuple[Annotated[float, Meta(ge=0)], ...]
    gains: tuple[Annotated[float, Meta(ge=1, le=MOST_GAIN)], ...]

    def apply(self, raw: Sequence[int], full_scale: int) -> tuple[int, ...]:
        evened = ((value - floor) * gain for value, floor, gain in zip(raw, self.floors, self.gains, strict=True))
        return tuple([min(full_scale, max(0, round(value))) for value in evened])

    @classmethod
    def of(cls, model: str, floors: Sequence[float], peaks: Sequence[float], full_scale: int) -> Self:
        """`peaks` are at one distance from a wall. All rise to the keenest sensor, so each can still saturate."""
        spans = [peak - floor for peak, floor in zip(peaks, floors, strict=True)]
        if max(peaks) > SATURATED * full_scale:
            raise KheperaError(f"sensor {peaks.index(max(peaks))} saturates. Move the robot away from the wall.")
        if min(spans) < SEES_WALL * full_scale:
            raise KheperaError(f"sensor {spans.index(min(spans))} hardly sees the wall. Move the robot closer to it.")
        target = max(span * full_scale / (full_scale - floor) for span, floor in zip(spans, floors, strict=True))
        gains = tuple(round(min(MOST_GAIN, target / span), 4) for span in spans)
        return cls(1, model, tuple(round(floor, 1) for floor in floors), gains)


def check_fit(calibration: Calibration | None, robot: Robot) -> None:
    wanted = robot.model, len(robot.bearings_deg), len(robot.bearings_deg)
    if calibration and (calibration.model, len(calibration.floors), len(calibration.gains)) != wanted:
        raise KheperaError(f"the calibration is not one of a {robot.model}")


def check_applied_once(physics: Physics, is_calibrated: bool) -> None:
    """A controller that was evolved for one robot's measured sensors must get their readings as they were measured."""
    if physics.proximity and physics.proximity.calibrated not in (None, is_calibrated):
        then, way = ("without", "Reset") if is_calibrated else ("with", "Restore")
        raise KheperaError(
            f"its infrared sensors were measured {then} a calibration, and the daemon now has "
            f"{'one' if is_calibrated else 'none'}, so the readings would differ. {way} the calibration, or fit again."
        )

"""The `[robot]` table of an experiment, and what the simulator needs to know of that robot's line."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from kheperad.api import KheperaError, Needs, Robot
from kheperad.api.inputs import Inputs
from kheperad.robots.kteam.cameras import Turret
from kheperad.robots.kteam.plan import CAMERA_SENSORS, Line


class Hardware(Struct, frozen=True, forbid_unknown_fields=True):
    model: str = "khepera"
    camera: str | Turret = "none"
    baud: Annotated[int, Meta(ge=300)] | None = None

    def __post_init__(self) -> None:
        self.line()

    def line(self) -> Line:
        return Line.described(self.model, self.baud, self.camera)

    def described(self, period_s: float) -> Robot:
        line = self.line()
        return line.model.robot(line.optics, period_s)

    def timing(self, needs: Needs, robot: Robot) -> tuple[float, int]:
        """How long a tick's requests take, with replies of middling length, and the ticks from image to image."""
        line = self.line()
        try:
            Inputs(needs, robot)
            on_the_wire = tuple(sensor for sensor in needs.sensors if sensor in (*line.model.reads, *CAMERA_SENSORS))
            plan = line.plan(replace(needs, sensors=on_the_wire), line.model.motion_sensors, robot.period_s)
        except KheperaError as error:
            raise KheperaError(f"the controller cannot run on this robot: {error}") from error
        reads = [read.command for read in plan.reads(0) + plan.afterwards]
        size = sum(read.shortest + read.longest for read in reads) / 2 + len(line.model.drive(10, 10).request)
        return size * line.model.byte_s(line.baud), max(len(plan.camera_turns), needs.camera_every)

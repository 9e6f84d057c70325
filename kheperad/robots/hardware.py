"""The `[robot]` table of an experiment, and what the simulator needs to know of that robot's line."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from kheperad.api import KheperaError, Needs, Robot
from kheperad.api.driver import CAMERA_SENSORS, Driver, Setup, Turret, driver_for
from kheperad.api.driver.plan import commands_of
from kheperad.api.inputs import Inputs


class Hardware(Struct, frozen=True, forbid_unknown_fields=True):
    """The robot that the experiment is for."""

    model: str = "khepera"
    """The kind of robot, by the name of its driver."""
    camera: str | Turret = "none"
    """`none`, `k213`, `paper`, `epuck`, or a table that describes a camera of your own."""
    baud: Annotated[int, Meta(ge=300)] | None = None
    """The line's speed, which sets the simulated delay of commands. Default: the model's usual rate."""

    def __post_init__(self) -> None:
        try:
            self.driver()
        except KheperaError as error:
            raise ValueError(str(error)) from error  # so that msgspec adds where it is

    def driver(self) -> Driver:
        return driver_for(Setup(self.model, self.baud, self.camera, virtual=True))

    def described(self, period_s: float) -> Robot:
        return self.driver().described(period_s)

    def timing(self, needs: Needs, robot: Robot) -> tuple[float, int]:
        """How long a tick's requests take, with replies of middling length, and the ticks from image to image."""
        driver = self.driver()
        try:
            Inputs(needs, robot)
            if not driver.has_wire:
                return 0.0, needs.camera_every
            on_the_wire = tuple(s for s in needs.sensors if s in CAMERA_SENSORS or driver.can_read(s))
            plan = driver.plan(replace(needs, sensors=on_the_wire), ("speeds",), robot.period_s)
        except KheperaError as error:
            raise KheperaError(f"the controller cannot run on this robot: {error}") from error
        reads = commands_of(plan.reads(0) + plan.afterwards)
        size = sum(read.shortest + read.longest for read in reads) / 2 + len(driver.drive(10, 10).request)
        return size * driver.byte_s, max(len(plan.camera_turns), needs.camera_every)

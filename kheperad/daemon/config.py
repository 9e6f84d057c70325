"""The daemon's settings. conf/kheperad.toml is an example."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from kheperad.api import KheperaError
from kheperad.api.driver import Driver, Setup, Turret, driver_for
from kheperad.api.robot import PERIOD_S
from kheperad.api.settings import convert, read_toml
from kheperad.tasks.episode import DEFAULT_TRIAL

DEFAULT_METRICS = "127.0.0.1:9747"
MAX_SPEED_MM_S = 250.0


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    """Settings for the file that `kheperad --config` reads. A flag wins over the file."""

    port: str | None = None
    """A device, `socket://HOST:PORT` or `sim://`. Default: `$KHEPERA_PORT`, or the only USB serial adapter."""
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] | None = None
    """The line's speed. Default: the model's usual rate."""
    model: str = "khepera"
    """The kind of robot, by the name of its driver."""
    camera: str | Turret = "auto"
    """`auto`, `none`, `k213`, `paper`, `epuck`, or a table that describes a camera of your own."""
    floor_channel: Annotated[int, Meta(ge=0, le=5)] | None = None
    """The analogue channel, 0 to 5, of a Khepera I or II's floor sensor. Default: it has none."""
    socket: str | None = None
    """The path of the control socket. Default: the one where commands look for your daemon."""
    metrics: str | None = None
    """The `HOST:PORT` that serves metrics, or `off`. Default: 127.0.0.1:9747."""
    state_dir: str | None = None
    """The folder for stops, calibration and recordings of faults. Default: in `~/.local/state/kheperad`."""
    period_s: Annotated[float, Meta(ge=0.0001, le=10)] = PERIOD_S
    """The time from one tick to the next."""
    free_run: bool = False
    """Start each tick as soon as the last one ends. Only for a virtual robot in lockstep."""
    max_speed_mm_s: Annotated[float, Meta(gt=0)] = MAX_SPEED_MM_S
    """The speed cap. If a controller asks for more, both wheels slow down by the same factor."""
    stall_s: Annotated[float, Meta(ge=0)] = 10.0
    """The robot is stopped when a wheel has been blocked for this long. 0 means never."""
    reply_slack_s: Annotated[float, Meta(gt=0, le=2)] | None = None
    """How much later than expected a reply may come. Default: the driver's, usually 0.04."""
    realtime_priority: Annotated[int, Meta(ge=0, le=98)] = 50
    """The loop's SCHED_FIFO priority, if the host allows it. 0 asks for none."""
    reset: str = DEFAULT_TRIAL.reset
    """The plugin that drives before each epoch of `kheperactl evaluate`, or `none`."""
    battery_low: Annotated[float, Meta(ge=0)] | None = None
    """Evaluations are refused below this battery level. 0 means never. Default: the model's."""
    recordings_mb: Annotated[float, Meta(ge=0)] = 100.0
    """The oldest recordings of faults are deleted when together they pass this size."""

    def __post_init__(self) -> None:
        try:
            (driver := self.driver()).check_wire()
            driver.described(self.period_s)
        except KheperaError as error:
            raise ValueError(str(error)) from error  # so that msgspec adds where it is
        slowest_mm_s = driver.robot.speed_unit_mm_s
        if self.max_speed_mm_s < slowest_mm_s:
            raise ValueError(f"max_speed_mm_s is below {slowest_mm_s:g} mm/s, the slowest that this robot can drive")

    def driver(self) -> Driver:
        virtual = (self.port or "").startswith("sim://")
        return driver_for(Setup(self.model, self.baud, self.camera, self.reply_slack_s, self.floor_channel, virtual))

    @property
    def paced_period_s(self) -> float | None:
        return None if self.free_run else self.period_s


def load_config(path: Path | None, flags: Mapping[str, Any]) -> Config:
    """Flags that are not None beat the file."""
    table = read_toml(path) if path else {}
    convert(table, Config, str(path))
    given = {key: value for key, value in flags.items() if key in Config.__struct_fields__ and value is not None}
    return convert(table | given, Config, "command line")

"""The daemon's settings. conf/kheperad.toml explains each."""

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
    port: str | None = None
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] | None = None
    model: str = "khepera"
    camera: str | Turret = "auto"
    floor_channel: Annotated[int, Meta(ge=0, le=5)] | None = None
    socket: str | None = None
    metrics: str | None = None
    state_dir: str | None = None
    period_s: Annotated[float, Meta(ge=0.0001, le=10)] = PERIOD_S
    free_run: bool = False
    max_speed_mm_s: Annotated[float, Meta(gt=0)] = MAX_SPEED_MM_S
    stall_s: Annotated[float, Meta(ge=0)] = 10.0
    reply_slack_s: Annotated[float, Meta(gt=0, le=2)] | None = None
    realtime_priority: Annotated[int, Meta(ge=0, le=98)] = 50
    reset: str = DEFAULT_TRIAL.reset
    battery_low: Annotated[float, Meta(ge=0)] | None = None
    recordings_mb: Annotated[float, Meta(ge=0)] = 100.0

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

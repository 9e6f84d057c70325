"""What the wheels' encoders tell: `speeds` in mm/s, and `counters` in mm."""

from collections.abc import Callable

from kheperad.api import Needs, Physics, Robot, SensorKind, Units
from kheperad.lanes import Block, load, rint, store
from kheperad.sensors.world import MEASURED, TRAVEL, UNSEEN


def sense_speeds(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    for wheel in range(2):
        store(out, wheel, load(body, MEASURED + wheel) + load(body, UNSEEN + wheel))


def sense_counters(constants: Block, paint: Block, scene: Block, body: Block, out: Block) -> None:
    for wheel in range(2):
        store(out, wheel, rint(load(body, TRAVEL + wheel) / load(constants, 0)) * load(constants, 0))


class _Encoders(SensorKind):
    on_wheels = True

    def width(self, robot: Robot, needs: Needs) -> int:
        return 2


class Speeds(_Encoders):
    letters, scale = "speed", 100.0

    def units(self, robot: Robot) -> Units:
        return Units(1 / robot.speed_unit_mm_s)

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        return sense_speeds, []


class Counters(_Encoders):
    letters, scale = "counter", 1000.0

    def width(self, robot: Robot, needs: Needs) -> int:
        return 2 if robot.counter_step_mm else 0

    def units(self, robot: Robot) -> Units:
        return Units(1 / robot.counter_step_mm)

    def compiled(self, robot: Robot, needs: Needs, physics: Physics) -> tuple[Callable[..., None], list[float]]:
        return sense_counters, [robot.counter_step_mm]

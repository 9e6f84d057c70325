"""The one layout of a controller's inputs. The daemon and both of the simulator's loops deliver by it."""

from collections.abc import Sequence

from kheperad.api import installed
from kheperad.api.controller import Needs, Reading, Sample, Sensor
from kheperad.api.errors import KheperaError, unknown
from kheperad.api.robot import KHEPERA_BEARINGS_DEG, Robot
from kheperad.api.sensor import SensorKind, Units

PIXELS = 16


class Given(SensorKind):
    """A number that the task gives."""

    def width(self, robot: Robot, needs: Needs) -> int:
        return 1

    def units(self, robot: Robot) -> Units:
        return Units(1000)


def kind_of(sensor: Sensor, robot: Robot) -> SensorKind:
    if sensor in robot.task_inputs:
        return Given()
    if sensor not in installed.names("sensor"):
        raise KheperaError(unknown("sensor", sensor, [*installed.names("sensor"), *robot.task_inputs]))
    kind: SensorKind = installed.instance("sensor", sensor)
    return kind


UNCHANGED = 0.0, 1.0


def khepera_ring(bearings_deg: Sequence[float]) -> tuple[int, ...]:
    """For each of a Khepera's sensors, the index of the one among `bearings_deg` that looks most its way."""

    def nearest(wanted: float) -> int:
        return min(range(len(bearings_deg)), key=lambda k: abs((bearings_deg[k] - wanted + 180) % 360 - 180))

    return tuple(map(nearest, KHEPERA_BEARINGS_DEG))


def needs_for(sensors: Sequence[Sensor], robot: Robot, pixels: int = PIXELS, khepera_ring: bool = False) -> Needs:
    """The `Needs` for a list of sensors' names. `pixels` stands for that many equally spaced pixels."""
    if not sensors or len(set(sensors)) < len(sensors):
        raise KheperaError("`inputs` must name one sensor or more, and each only once.")
    if "pixels" in sensors and (robot.camera is None or robot.camera.pixels < pixels):
        raise KheperaError(
            f"it needs a camera of {pixels} pixels or more. Choose one with the daemon's --camera, or an "
            "experiment's robot.camera."
        )
    chosen = robot.camera.spread(pixels) if robot.camera and "pixels" in sensors else ()
    return Needs(tuple(sensors), chosen, khepera_ring=khepera_ring)


class Channel:
    """One sensor's part of the inputs."""

    def __init__(self, sensor: Sensor, needs: Needs, robot: Robot, first: int) -> None:
        self.kind = kind = kind_of(sensor, robot)
        self.width = kind.width(robot, needs)
        """Of the robot's own reading."""
        if not self.width:
            cure = " Choose a camera with --camera, or an experiment's robot.camera." if kind.on_camera else ""
            raise KheperaError(f"it needs the sensor `{sensor}`, which this {robot.model} does not have.{cure}")
        self._own = kind.units(robot)
        as_khepera = kind.on_a_khepera if needs.khepera_ring else None
        self.chosen = khepera_ring(robot.bearings_deg) if as_khepera else tuple(range(self.width))
        """Which of the robot's own numbers the controller gets."""
        self.units = as_khepera or self._own
        self.rescale = kind.toward_a_khepera(robot) if as_khepera else UNCHANGED
        self.span = range(first, first + len(self.chosen))
        self._is_own = (self.units, self.chosen, self.rescale) == (self._own, tuple(range(self.width)), UNCHANGED)

    def sample(self, raw: tuple[int, ...], age_s: float = 0.0) -> Sample:
        """From the robot's own numbers."""
        if self._is_own:
            return Sample(raw, self._own.normalised(raw), age_s)
        values = self._own.normalised([raw[k] for k in self.chosen])
        if self.rescale != UNCHANGED:
            floor, gain = self.rescale
            values = tuple([min(1.0, max(0.0, (value - floor) * gain)) for value in values])
        return Sample(tuple([round(self.units.raw(value)) for value in values]), values, age_s)


class Inputs:
    """What a controller with these needs gets on this robot, as one row of numbers."""

    def __init__(self, needs: Needs, robot: Robot) -> None:
        self.channels: dict[Sensor, Channel] = {}
        self.size = 0
        for sensor in needs.order:
            self.channels[sensor] = Channel(sensor, needs, robot, self.size)
            self.size = self.channels[sensor].span.stop

    @property
    def names(self) -> list[str]:
        return [
            f"{channel.kind.letters or sensor}{k if len(channel.span) > 1 else ''}"
            for sensor, channel in self.channels.items()
            for k in range(len(channel.span))
        ]

    @property
    def scales(self) -> list[float]:
        """About the largest size of each."""
        return [channel.kind.scale for channel in self.channels.values() for _ in channel.span]

    def blank(self) -> Reading:
        """A reading of the right shape, with every raw number 0."""
        return Reading.of({sensor: channel.sample((0,) * channel.width) for sensor, channel in self.channels.items()})

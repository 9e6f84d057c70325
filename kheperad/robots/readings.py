"""From the numbers on the wire to the `Reading` that a controller gets."""

from kheperad.api import Inputs, Needs, Reading, Robot, Sensor
from kheperad.api.driver import Read, Values
from kheperad.robots.calibration import Calibration

RECENT_S = 1.0


class Readings:
    """The latest value of every sensor, and when it came."""

    def __init__(self, robot: Robot, calibration: Calibration | None = None) -> None:
        self._robot, self.calibration = robot, calibration
        self._inputs = Needs(), Inputs(Needs(), robot)
        self._latest: dict[Sensor, tuple[Values, float]] = {}
        self._pixels: dict[int, tuple[int, float]] = {}
        self.recent_pixels: tuple[int, ...] = ()

    def store(self, read: Read, values: Values, now: float) -> Values:
        """Returns the sensor's values. For pixels they are those of `recent_pixels`."""
        values = values[slice(*read.part)]
        if read.sensor == "pixels":
            self._pixels.update({pixel: (value, now) for pixel, value in zip(read.pixels, values, strict=True)})
            self.recent_pixels = tuple(sorted(k for k, (_, when) in self._pixels.items() if now - when < RECENT_S))
            return tuple([self._pixels[pixel][0] for pixel in self.recent_pixels])
        if read.zero:
            values = tuple([max(0, value - read.zero) for value in values])
        evened = self.calibration if read.sensor == "proximity" else None
        self._latest[read.sensor] = evened.apply(values, self._robot.proximity_max) if evened else values, now
        return values

    def reading(self, needs: Needs, now: float, since: float = float("-inf")) -> Reading | None:
        """None until everything in `needs` has been read at or after `since`."""
        samples = {}
        for sensor, channel in self.inputs(needs).channels.items():
            latest = self._image(needs.pixels) if sensor == "pixels" else self._latest.get(sensor)
            if latest is None or latest[1] < since:
                return None
            samples[sensor] = channel.sample(latest[0], now - latest[1])
        return Reading.of(samples)

    def inputs(self, needs: Needs) -> Inputs:
        if needs is not self._inputs[0]:
            self._inputs = needs, Inputs(needs, self._robot)
        return self._inputs[1]

    def _image(self, pixels: tuple[int, ...]) -> tuple[Values, float] | None:
        try:
            raw, times = zip(*(self._pixels[pixel] for pixel in pixels), strict=True)
        except KeyError:
            return None
        return raw, min(times)

    def proximity(self) -> tuple[float, ...]:
        return tuple([count / self._robot.proximity_max for count in self._latest["proximity"][0]])

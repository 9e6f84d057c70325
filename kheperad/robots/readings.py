"""From the numbers on the wire to the `Reading` that a controller gets."""

from collections.abc import Sequence

from kheperad.api import KHEPERA_BEARINGS_DEG, Needs, Reading, Sample, Sensor
from kheperad.robots.calibration import Calibration
from kheperad.robots.kteam.command import Values
from kheperad.robots.kteam.models import KHEPERA
from kheperad.robots.kteam.plan import Line, Read

RECENT_S = 1.0


def khepera_ring(bearings_deg: Sequence[float]) -> tuple[int, ...]:
    """For each of a Khepera's sensors, the index of the one among `bearings_deg` that looks most its way."""

    def nearest(wanted: float) -> int:
        return min(range(len(bearings_deg)), key=lambda k: abs((bearings_deg[k] - wanted + 180) % 360 - 180))

    return tuple(map(nearest, KHEPERA_BEARINGS_DEG))


class Readings:
    """The latest value of every sensor, and when it came."""

    def __init__(self, line: Line, calibration: Calibration | None = None) -> None:
        self._line, self.calibration = line, calibration
        self._ring = khepera_ring(line.model.bearings_deg)
        self._latest: dict[Sensor, tuple[Values, float]] = {}
        self._pixels: dict[int, tuple[int, float]] = {}
        self.recent_pixels: tuple[int, ...] = ()

    def store(self, read: Read, values: Values, now: float) -> Values:
        """Returns the sensor's values. For pixels they are those of `recent_pixels`."""
        if read.sensor == "pixels":
            self._pixels.update({pixel: (value, now) for pixel, value in zip(read.pixels, values, strict=True)})
            self.recent_pixels = tuple(sorted(k for k, (_, when) in self._pixels.items() if now - when < RECENT_S))
            return tuple([self._pixels[pixel][0] for pixel in self.recent_pixels])
        if read.sensor in ("brightest", "darkest"):
            values = (max(0, values[0] - self._line.pixel_base),)
        evened = self.calibration if read.sensor == "proximity" else None
        self._latest[read.sensor] = evened.apply(values, self._line.model.proximity_max) if evened else values, now
        return values

    def reading(self, needs: Needs, now: float, since: float = float("-inf")) -> Reading | None:
        """None until everything in `needs` has been read at or after `since`."""
        samples = {}
        for sensor in needs.sensors:
            sample = self.sample(sensor, needs, now)
            if sample is None or sample.age_s > now - since:
                return None
            samples[sensor] = sample
        return Reading(**samples)

    def proximity(self) -> tuple[float, ...]:
        return self.normalise("proximity", self._latest["proximity"][0], as_khepera=False).values

    def sample(self, sensor: Sensor, needs: Needs, now: float) -> Sample | None:
        try:
            if sensor == "pixels":
                raw, times = zip(*(self._pixels[pixel] for pixel in needs.pixels), strict=True)
                when = min(times)
            else:
                raw, when = self._latest[sensor]
        except KeyError:
            return None
        return self.normalise(sensor, raw, needs.khepera_ring, now - when)

    def normalise(self, sensor: Sensor, raw: Values, as_khepera: bool, age_s: float = 0.0) -> Sample:
        model = self._line.model
        if sensor == "proximity":
            values = tuple([value / model.proximity_max for value in raw])
        elif sensor == "ambient":
            values = tuple([max(0.0, 1 - value / model.ambient_dark) for value in raw])
        elif sensor == "speeds":
            values = tuple([value * model.speed_unit_mm_s for value in raw])
        elif sensor == "counters":
            values = tuple([value * model.counter_step_mm for value in raw])
        elif sensor == "pixels":
            values = tuple([value / 255 for value in raw])
        else:
            values = (raw[0] / 63,)
        if as_khepera and model.name != KHEPERA.name and sensor in ("proximity", "ambient"):
            values = tuple([values[k] for k in self._ring])
            if sensor == "proximity":
                raw = tuple([round(value * KHEPERA.proximity_max) for value in values])
            else:
                raw = tuple([round((1 - value) * KHEPERA.ambient_dark) for value in values])
        return Sample(raw, values, age_s)

    def blank(self, needs: Needs) -> Reading:
        """A reading of the right shape, with every number 0."""
        counts = {"pixels": len(needs.pixels), "brightest": 1, "darkest": 1}
        counts |= {sensor: read.count or 0 for sensor, read in self._line.model.reads.items()}
        return Reading(**{s: self.normalise(s, (0,) * counts[s], needs.khepera_ring) for s in needs.sensors})

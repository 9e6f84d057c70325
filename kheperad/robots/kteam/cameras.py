"""Linear cameras: which requests return which pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import asdict

from kheperad.api import OPTICS, Optics, Sensor
from kheperad.api.driver import Command, Turret, Values
from kheperad.api.errors import KheperaError, unknown
from kheperad.robots.kteam.command import command


@dataclass(frozen=True)
class Slice:
    """One exchange, and the pixels that its reply holds."""

    command: Command
    pixels: Sequence[int]


class Camera:
    """A described turret, and the base of cameras with more to say."""

    model = "khepera"
    """The robot that it fits. On others, a turret's letter means something else."""

    def __init__(self, turret: Turret) -> None:
        self.optics = Optics(turret.pixels, turret.fov_deg, turret.blur_deg)
        request = f"T,{turret.id},{turret.request}\n".encode()
        prefix = f"t,{turret.id},{turret.reply}".encode()
        self.image = Command(request, prefix, turret.pixels, 0, 255)

    def setup(self) -> Command:
        """Sent on connecting. Its reply shows that the camera is there."""
        return self.image

    def cover(self, pixels: Sequence[int], base: int, max_bytes: int) -> list[Slice]:
        """The exchanges that fetch `pixels` soonest, each within `max_bytes` where the camera allows."""
        return [Slice(self.image, range(self.optics.pixels))]

    def extreme(self, sensor: Sensor) -> Command:
        raise KheperaError(f'only a K213 turret reports its {sensor} pixel. Set camera = "k213".')


class K213(Camera):
    version = command("T,2,B", None)

    def __init__(self) -> None:
        super().__init__(Turret(2, "N", "n", **asdict(OPTICS["k213"])))

    def setup(self) -> Command:
        """Scan every 50 ms, since the period at power-up is unknown and a slow scan repeats old images."""
        return command("T,2,U,1")

    def window(self, first: int, width: int, base: int) -> Slice:
        first = min(first, self.optics.pixels - width)
        letter = {8: "Q", 16: "R"}[width]
        return Slice(command(f"T,2,{letter},{first + base}", width, 0, 255), range(first, first + width))

    def cover(self, pixels: Sequence[int], base: int, max_bytes: int) -> list[Slice]:
        def windows(wanted: list[int]) -> list[Slice]:
            if not wanted:
                return []
            choices = [self.window(wanted[0], width, base) for width in (8, 16)]
            return cheapest([[w, *windows([p for p in wanted if p not in w.pixels])] for w in choices])

        def cheapest(covers: list[list[Slice]]) -> list[Slice]:
            def cost(cover: list[Slice]) -> tuple[int, int]:
                sizes = [part.command.longest for part in cover]
                return max(max_bytes, *sizes), sum(sizes)

            return min(covers, key=cost)

        wanted = sorted(set(pixels))
        # On a slow line, shorter slices than this would cost more in requests than they spare a stop.
        max_bytes = max(max_bytes, self.window(63, 16, base).command.longest)
        strided = [
            [Slice(command(f"T,2,{letter}", 64 // stride, 0, 255), range(0, 64, stride))]
            for letter, stride in (("T", 4), ("S", 2), ("N", 1))
            if all(pixel % stride == 0 for pixel in wanted)
        ]
        return cheapest([*strided, windows(wanted)])

    def extreme(self, sensor: Sensor) -> Command:
        return command("T,2,O" if sensor == "brightest" else "T,2,P", 1, 0, self.optics.pixels)


@dataclass(frozen=True)
class _PixelPairs(Command):
    """Twice as many pixels as are wanted. Each pair becomes one."""

    def parse(self, line: bytes) -> Values | None:
        values = super().parse(line)
        return values and tuple([(left + right) // 2 for left, right in zip(values[::2], values[1::2], strict=True)])


class EpuckCamera(Camera):
    """One grey line across the middle of its view. It is a column of the image if the sensor is mounted turned.

    An e-puck2 zooms no further than 4, so it takes twice the pixels to cover the same view.
    """

    model = "epuck"
    FRAME_S = 0.116
    SETUP_S = 0.3
    """`J` writes the sensor's registers one by one. On the slowest sensor that is estimated at 60 ms or more."""

    def __init__(self, turned: bool = False, zoom: int = 8) -> None:
        self.optics, self._zoom = OPTICS["epuck"], zoom
        count = self.optics.pixels * 8 // zoom
        self._size = (1, count) if turned else (count, 1)
        kind = Command if zoom == 8 else _PixelPairs
        self.image = kind(b"\xb7\0", bytes((0, *self._size)), count, binary=True, wait_s=self.FRAME_S)

    def setup(self) -> Command:
        return command(f"J,0,{self._size[0]},{self._size[1]},{self._zoom}", wait_s=self.SETUP_S)


PAPER = Turret(id=3, request="N", reply="n", **asdict(OPTICS["paper"]))
"""The paper's camera has 102 pixels and an unknown wire format. This one is our own invention: the
turret picks the 16 pixels that the network uses, and returns them in one exchange."""

CAMERAS = {"k213": K213(), "paper": Camera(PAPER), "epuck": EpuckCamera()}


def camera_from(setting: str | Turret) -> Camera | None:
    """None for `auto` too: that one is settled on connecting."""
    if isinstance(setting, Turret):
        return Camera(setting)
    if setting.lower() not in ("auto", "none", *CAMERAS):
        raise KheperaError(unknown("camera", setting, ("auto", "none", *CAMERAS)))
    return CAMERAS.get(setting.lower())

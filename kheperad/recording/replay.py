"""Feeds a recording's readings to a controller, and compares its motor commands with those that were sent."""

from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from kheperad.api import Controller, Needs, Reading, Sample, Source, Wheels
from kheperad.api.controller import checked_wheels
from kheperad.api.errors import KheperaError
from kheperad.recording.files import Recording
from kheperad.rpc.messages import Keyframe
from kheperad.tasks import supplied

MOST_LISTED = 1000


class _Frame(Struct):
    tick: int
    controller: str | None = None
    step: int | None = None
    reading: Reading | None = None
    keyframe: Keyframe | None = None
    answer: Wheels | None = None
    command_mm_s: Wheels | None = None
    capped: bool = False


class Stretch(Struct):
    """Steps in a row that differ. The speeds are those of the first."""

    first_tick: int
    last_tick: int
    recorded_mm_s: Wheels
    replayed_mm_s: Wheels


class Comparison(Struct):
    steps: int = 0
    differing: int = 0
    skipped: int = 0
    """Steps that follow a gap, up to the next point where the controller's state is known."""
    fresh_starts: int = 0
    """How often it had to begin in mid-run without the recorded controller's state."""
    stretches: list[Stretch] = []
    """The first 1000."""
    failure: str | None = None
    damage: list[str] = []


def _adapter(name: str, wanted: Needs, keyframe: Keyframe) -> Callable[[Reading], Reading]:
    had = keyframe.needs
    lacking = [sensor for sensor in wanted.sensors if sensor not in had.sensors]
    if not set(wanted.pixels) <= set(had.pixels):
        lacking.append("pixels")
    if wanted.khepera_ring != had.khepera_ring and keyframe.robot.model != "khepera":
        lacking += [sensor for sensor in ("proximity", "ambient") if sensor in wanted.sensors]
    if lacking:
        raise KheperaError(f"{name}: the recorded controller did not read the {lacking[0]} that this one needs.")
    if wanted.pixels in (had.pixels, ()):
        return lambda reading: reading
    places = [had.pixels.index(pixel) for pixel in wanted.pixels]

    def pick(reading: Reading) -> Reading:
        seen = reading.pixels
        picked = Sample(tuple(seen.raw[k] for k in places), tuple(seen.values[k] for k in places), seen.age_s)
        return replace(reading, pixels=picked)

    return pick


def _is_the_recorded(source: Source, recorded: Source | None, recorded_name: str | None) -> bool:
    """A file is known by its bytes, unless it was too large to be recorded. A plugin is known by its name."""
    if (recorded is None or source.data is None) and source.name != recorded_name:
        return False
    return recorded is None or replace(recorded, name=source.name, force=source.force) == source


class _Replay:
    def __init__(self, source: Source | None, seed: int | None, result: Comparison) -> None:
        self._source, self._seed, self._result = source, seed, result
        self._built: tuple[Controller, Callable[[Reading], Reading], Keyframe] | None = None
        self._next: tuple[str | None, int] | None = None

    def _begin(self, frame: _Frame, keyframe: Keyframe) -> None:
        source = keyframe.source if keyframe.is_reset else self._source or keyframe.source
        if source is None:
            raise KheperaError(
                f"{frame.controller}: its file was too large to be recorded. Name it after the recording."
            )
        seed = keyframe.seed if self._seed is None else self._seed
        controller = supplied.build(source, keyframe.robot, seed)
        same = seed == keyframe.seed and _is_the_recorded(source, keyframe.source, frame.controller)
        if frame.step and same and keyframe.snapshot is not None:
            controller.restore(keyframe.snapshot)
        elif frame.step:
            self._result.fresh_starts += 1
        self._built = controller, _adapter(source.name, controller.needs, keyframe), keyframe

    def steps(self, frames: Iterator[_Frame]) -> Iterator[tuple[_Frame, Wheels]]:
        for frame in frames:
            if frame.reading is None or frame.step is None:
                continue
            if (frame.controller, frame.step) != self._next:
                if frame.keyframe is None:
                    self._result.skipped += 1
                    continue
                self._begin(frame, frame.keyframe)
            assert self._built is not None
            controller, adapt, keyframe = self._built
            self._next = frame.controller, frame.step + 1
            try:
                wheels = checked_wheels(controller.step(adapt(frame.reading)))
                left, right = keyframe.robot.units(keyframe.robot.capped(wheels) if frame.capped else wheels)
            except Exception as error:  # this may be the very fault that was recorded
                self._result.failure = f"the controller fails at tick {frame.tick}: {type(error).__name__}: {error}"
                self._next = None
            else:
                yield frame, (left * keyframe.robot.speed_unit_mm_s, right * keyframe.robot.speed_unit_mm_s)


def replay(recording: Recording, source: Source | None = None, seed: int | None = None) -> Comparison:
    """By default with the recorded controllers and seeds. `source` stands in for all but an evaluation's resets."""
    result, stretch = Comparison(), None
    for frame, replayed in _Replay(source, seed, result).steps(recording.decoded(_Frame)):
        result.steps += 1
        if frame.answer is None or frame.command_mm_s in (None, replayed):  # a late answer was never sent
            stretch = None
            continue
        result.differing += 1
        if stretch is None:
            assert frame.command_mm_s is not None
            stretch = Stretch(frame.tick, frame.tick, frame.command_mm_s, replayed)
            if len(result.stretches) < MOST_LISTED:
                result.stretches.append(stretch)
        stretch.last_tick = frame.tick
    result.damage = recording.damage
    return result

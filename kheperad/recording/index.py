"""Finds any stretch of a recording without holding its frames."""

import bisect
from array import array

from msgspec import Struct

from kheperad.api import KheperaError, Robot
from kheperad.recording.files import Recording
from kheperad.rpc.messages import Frame, State
from kheperad.rpc.scene import Scene

MOST_EVENTS = 500


class _Present(Struct):
    pass


class _Outline(Struct):
    time: float
    state: State
    controller: str | None = None
    keyframe: _Present | None = None
    scene: _Present | None = None


class Event(Struct, frozen=True):
    """The state or the controller changed."""

    frame: int
    time: float
    state: State
    controller: str | None


class Index:
    """Frames are numbered from 0. It reads the whole file once, since a damaged one has no index of its own."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.count, self.first_time, self.last_time = recording, 0, 0.0, 0.0
        self.events: list[Event] = []
        """Of many, the last. They lead up to whatever ended the recording."""
        self._offsets, self._firsts, self._keyframes, self._scenes = (array("q") for _ in range(4))
        before = None
        for offset, frames in recording.by_chunk(_Outline):
            self._offsets.append(offset)
            self._firsts.append(self.count)
            for number, frame in enumerate(frames, self.count):
                if frame.keyframe:
                    self._keyframes.append(number)
                if frame.scene:
                    self._scenes.append(number)
                if (now := (frame.state, frame.controller)) != before:
                    self.events.append(Event(number, frame.time, *now))
                    del self.events[:-MOST_EVENTS]
                self.first_time, self.last_time, before = self.first_time if number else frame.time, frame.time, now
            self.count += len(frames)
        if not self.count:
            raise KheperaError(f"{recording.path}: it has no frames to show.")

    def frames(self, first: int, count: int) -> list[Frame]:
        found: list[Frame] = []
        chunk, end = bisect.bisect_right(self._firsts, first) - 1, min(first + count, self.count)
        while first + len(found) < end:
            begins = self._firsts[chunk]
            found += self.recording.chunk_at(self._offsets[chunk], Frame)[max(0, first - begins) : end - begins]
            chunk += 1
        return found

    def _last_of(self, numbers: "array[int]", number: int) -> Frame | None:
        """Or else the first of all, since a recording may begin between two."""
        return self.frames(numbers[max(0, bisect.bisect_right(numbers, number) - 1)], 1)[0] if numbers else None

    def robot_at(self, number: int) -> Robot | None:
        frame = self._last_of(self._keyframes, number)
        is_known = frame is not None and (self._keyframes[0] <= number or self.recording.robot is None)
        return frame.keyframe.robot if is_known and frame and frame.keyframe else self.recording.robot

    def scene_at(self, number: int) -> Scene | None:
        frame = self._last_of(self._scenes, number)
        return frame.scene if frame else None

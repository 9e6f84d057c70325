"""`kheperactl record`, `export` and `replay`."""

import argparse
import contextlib
import itertools
import math
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from kheperad.api.errors import KheperaError
from kheperad.client.blocking import Client
from kheperad.host import command_line
from kheperad.recording import replay as replaying
from kheperad.recording import table
from kheperad.recording.files import Recorder, Recording, recording_to
from kheperad.recording.gaps import Gaps
from kheperad.rpc.messages import Refused
from kheperad.tasks.episode import cycles_in

MOST_SHOWN = 20
RETRY_S = 0.2
MOST_QUEUED = 36_000
"""Frames that wait for a slow disk or terminal: an hour's."""
LAST_FRAMES_S = 2.0
"""How long a recording that is told to end waits for the ticks that came before."""


def _frames(socket: Path, give_up: float) -> Iterator[bytes | str]:
    """Frames, and warnings as text. A night's recording outlasts a restart of the daemon."""
    for attempt in itertools.count():
        heard = False
        try:
            with Client(socket) as client:
                for frame in client.watch_json(recording=True):
                    if attempt and time.monotonic() > give_up:  # after a gap, a count of frames is no measure of time
                        return
                    heard = True
                    yield frame
        except Refused as error:
            if not error.retry:
                raise
            if heard:
                yield f"{error} The recording goes on when it is back."
        if time.monotonic() > give_up:
            return
        time.sleep(RETRY_S)


class _Feed:
    """Listens in a thread, since the daemon drops the frames of a watcher that is held up.

    A signal only asks for the end. An exception could strike in the middle of a chunk, or of the index.
    """

    def __init__(self, socket: Path, seconds: float | None) -> None:
        self._socket, self._ending = socket, False
        self._queue: queue.Queue[bytes | str | Exception | None] = queue.Queue(MOST_QUEUED)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: setattr(self, "_ending", True))
        threading.Thread(target=self._listen, args=[time.monotonic() + (seconds or math.inf)], daemon=True).start()

    def _listen(self, give_up: float) -> None:
        try:
            for item in _frames(self._socket, give_up):
                self._queue.put(item)
        except Exception as error:
            self._queue.put(error)
        self._queue.put(None)

    def _present_tick(self) -> int:
        with contextlib.suppress(Refused), Client(self._socket) as client:
            return client.status().tick
        return 0

    def frames(self, recorder: Recorder) -> Iterator[bytes]:
        last_tick = math.inf
        while (recorder.gaps.tick or 0) < last_tick or (not last_tick and not self._queue.empty()):
            if self._ending and last_tick == math.inf:
                last_tick = self._present_tick()
                continue
            try:
                item = self._queue.get(timeout=RETRY_S if last_tick == math.inf else LAST_FRAMES_S)
            except queue.Empty:
                if last_tick == math.inf:
                    continue
                return
            if isinstance(item, Exception):
                raise item
            if item is None:
                return
            if isinstance(item, str):
                _warn([item])
            else:
                yield item


def record(args: argparse.Namespace) -> None:
    if args.csv and (
        args.csv.exists() or args.csv.resolve() == args.recording.resolve() or not args.csv.parent.is_dir()
    ):
        raise KheperaError(f"{args.csv}: must be a new file of its own, in a directory that exists.")
    with Client(args.socket) as client:
        robot = client.status().robot
    ticks = cycles_in(args.seconds, robot.period_s) if args.seconds else math.inf
    feed = _Feed(client.path, args.seconds)
    with recording_to(args.recording, robot) as recorder:
        for frame in feed.frames(recorder):
            if missing := recorder.add(frame):
                _warn([f"{args.recording}: {missing}."])
            if recorder.frames == 1:
                _say(f"Recording to {args.recording}. Ctrl+C ends it.")
            if recorder.frames + recorder.gaps.lost_count >= ticks:
                break
    if args.csv:
        table.export(Recording(args.recording), args.csv)
    document = {"frames": recorder.frames, "lost_ticks": recorder.gaps.lost}
    command_line.show(args, document, f"Recorded {recorder.frames} frames.{_losses(recorder.gaps)}")


def export(args: argparse.Namespace) -> None:
    recording = Recording(args.recording)
    rows = table.export(recording, args.csv)
    document = {"rows": rows, "lost_ticks": recording.gaps.lost, "damage": recording.damage}
    command_line.show(args, document, f"Wrote {rows} rows to {args.csv}.{_losses(recording.gaps)}")
    _warn(recording.damage)


def _losses(gaps: Gaps) -> str:
    return f" Lost ticks: {gaps.lost_count}." if gaps.lost else ""


def replay(args: argparse.Namespace) -> None:
    if not args.file and (args.option or args.preset or args.force):
        raise KheperaError("--option, --preset and --force need a controller to be named after the recording.")
    result = replaying.replay(Recording(args.recording), command_line.source_of(args) if args.file else None, args.seed)
    if not result.steps:
        _warn(result.damage)
        cause = result.failure or "no controller takes a step in it that could be replayed."
        raise KheperaError(f"{args.recording}: {cause}")
    lines = [
        "ticks {} to {}: recorded {:g}, {:g}; replayed {:g}, {:g} mm/s".format(
            stretch.first_tick, stretch.last_tick, *stretch.recorded_mm_s, *stretch.replayed_mm_s
        )
        for stretch in result.stretches[:MOST_SHOWN]
    ]
    if len(result.stretches) > MOST_SHOWN:
        lines.append(f"... and more: --json lists {replaying.MOST_LISTED}.")
    if result.skipped:
        lines.append(f"{result.skipped} steps were skipped, for want of the controller's state.")
    if result.fresh_starts:
        lines.append("It began in mid-run with a fresh state.")
    verdict = f"{result.differing} motor commands differ" if result.differing else "the same motor commands"
    lines.append(f"{result.steps} steps: {verdict}" + (f", but {result.failure}" if result.failure else "."))
    command_line.show(args, result, "\n".join(lines))
    _warn(result.damage)


def _warn(damage: list[str]) -> None:
    for line in damage[:MOST_SHOWN]:
        _say(f"kheperactl: warning: {line}")
    if len(damage) > MOST_SHOWN:
        _say(f"kheperactl: warning: and {len(damage) - MOST_SHOWN} more, which --json lists.")


def _say(text: str) -> None:
    with contextlib.suppress(OSError):  # a terminal that has hung up must not end a recording
        print(command_line.printable(text), file=sys.stderr, flush=True)

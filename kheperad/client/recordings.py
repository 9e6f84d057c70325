"""`kheperactl record`, `export` and `replay`."""

import argparse
import contextlib
import itertools
import math
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from kheperad import cli
from kheperad.client.blocking import Client
from kheperad.errors import KheperaError
from kheperad.fitness import cycles_in
from kheperad.messages import Refused
from kheperad.recording import replay as replaying
from kheperad.recording import table
from kheperad.recording.files import Recording, recording_to

MOST_SHOWN = 20
RETRY_S = 0.2


def _frames(socket: Path, give_up: float) -> Iterator[bytes]:
    """A night's recording outlasts a restart of the daemon."""
    for attempt in itertools.count():
        heard = False
        try:
            with Client(socket) as client:
                for frame in client.watch_json():
                    if attempt and time.monotonic() > give_up:  # after a gap, a count of frames is no measure of time
                        return
                    heard = True
                    yield frame
        except Refused as error:
            if not error.retry:
                raise
            if heard:
                _warn([f"{error} The recording goes on when it is back."])
        if time.monotonic() > give_up:
            return
        time.sleep(RETRY_S)


def record(args: argparse.Namespace) -> None:
    if args.csv and (
        args.csv.exists() or args.csv.resolve() == args.recording.resolve() or not args.csv.parent.is_dir()
    ):
        raise KheperaError(f"{args.csv}: must be a new file of its own, in a directory that exists.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Client(args.socket) as client:
        period_s = client.status().robot.period_s
    frames = _frames(client.path, give_up=time.monotonic() + (args.seconds or math.inf))
    with recording_to(args.recording) as recorder, contextlib.suppress(KeyboardInterrupt):
        for frame in itertools.islice(frames, args.seconds and cycles_in(args.seconds, period_s)):
            recorder.add(frame)
            if recorder.frames == 1:
                print(
                    f"Recording to {cli.printable(str(args.recording))}. Ctrl+C ends it.", file=sys.stderr, flush=True
                )
    if args.csv:
        table.export(Recording(args.recording), args.csv)
    cli.show(args, {"frames": recorder.frames}, f"Recorded {recorder.frames} frames.")


def export(args: argparse.Namespace) -> None:
    recording = Recording(args.recording)
    rows = table.export(recording, args.csv)
    cli.show(args, {"rows": rows, "damage": recording.damage}, f"Wrote {rows} rows to {args.csv}.")
    _warn(recording.damage)


def replay(args: argparse.Namespace) -> None:
    if not args.file and (args.option or args.preset or args.force):
        raise KheperaError("--option, --preset and --force need a controller to be named after the recording.")
    result = replaying.replay(Recording(args.recording), cli.source_of(args) if args.file else None, args.seed)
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
    cli.show(args, result, "\n".join(lines))
    _warn(result.damage)


def _warn(damage: list[str]) -> None:
    for line in damage[:MOST_SHOWN]:
        print(f"kheperactl: warning: {cli.printable(line)}", file=sys.stderr)

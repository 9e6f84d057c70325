"""`kheperactl record`, `export` and `replay`."""

import argparse
import contextlib
import itertools
import signal
import sys

from kheperad import cli
from kheperad.client.blocking import Client
from kheperad.errors import KheperaError
from kheperad.recording import replay as replaying
from kheperad.recording import table
from kheperad.recording.files import Recording, recording_to

MOST_SHOWN = 20


def record(args: argparse.Namespace) -> None:
    if args.csv and (
        args.csv.exists() or args.csv.resolve() == args.recording.resolve() or not args.csv.parent.is_dir()
    ):
        raise KheperaError(f"{args.csv}: must be a new file of its own, in a directory that exists.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Client(args.socket) as client:
        period_s = client.status().robot.period_s
        with recording_to(args.recording) as recorder, contextlib.suppress(KeyboardInterrupt):
            print(f"Recording to {cli.printable(str(args.recording))}. Ctrl+C ends it.", file=sys.stderr, flush=True)
            for frame in itertools.islice(client.watch_json(), args.seconds and max(1, round(args.seconds / period_s))):
                recorder.add(frame)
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
    if not result.steps and not result.failure:
        _warn(result.damage)
        raise KheperaError(f"{args.recording}: no controller takes a step in it that could be replayed.")
    lines = [
        "ticks {} to {}: recorded {:g}, {:g}; replayed {:g}, {:g} mm/s".format(
            stretch.first_tick, stretch.last_tick, *stretch.recorded_mm_s, *stretch.replayed_mm_s
        )
        for stretch in result.stretches[:MOST_SHOWN]
    ]
    lines += ["... and more: --json lists 1000."] * (len(result.stretches) > MOST_SHOWN)
    lines += [f"{result.skipped} steps were skipped, for want of the controller's state."] * bool(result.skipped)
    lines += ["It began in mid-run with a fresh state."] * bool(result.fresh_starts)
    lines += [f"Note: {result.failure}"] * bool(result.failure)
    verdict = f"{result.differing} motor commands differ" if result.differing else "the same motor commands"
    cli.show(args, result, "\n".join([*lines, f"{result.steps} steps: {verdict}."]))
    _warn(result.damage)


def _warn(damage: list[str]) -> None:
    for line in damage[:MOST_SHOWN]:
        print(f"kheperactl: warning: {cli.printable(line)}", file=sys.stderr)

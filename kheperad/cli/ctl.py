"""The `kheperactl` command. What only one subcommand needs is imported there, to keep the rest quick."""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec

from kheperad.cli import latching
from kheperad.client.blocking import Client
from kheperad.host import clock, command_line, paths
from kheperad.rpc.messages import Refused, Status
from kheperad.tasks.episode import DEFAULT_TRIAL, FITNESS


def describe(status: Status) -> str:
    timing, age_s = status.timing, status.reading_age_s
    errors = ", ".join(f"{count} {kind}" for kind, count in status.link_errors.items() if count)
    dropped = ", ".join(f"{count} {what}" for what, count in status.dropped.items() if count)
    rows = {
        "state": f"{status.state}" + (f" ({status.reason})" if status.reason else ""),
        "controller": status.controller or "none",
        "robot": f"{status.robot.model} on {status.port} at {status.baud} baud"
        + (f", round trip {status.round_trip_s * 1e3:.0f} ms" if status.round_trip_s else "")
        + ("" if status.connected else ", not connected"),
        "camera": status.robot.camera,
        "battery": status.battery is not None
        and f"{status.battery:g} {status.battery_unit}{', low' if status.battery_low else ''}",
        "infrared": "calibrated" if status.calibrated else "",
        "last reading": "never" if age_s is None else f"{age_s:.1f} s ago",
        "tick": f"{status.tick}, {status.overruns} overruns, {'real-time' if status.realtime else 'normal'} priority",
        "lateness": f"median {timing.lateness_p50_ms:.3f} ms, p99 {timing.lateness_p99_ms:.3f} ms, "
        f"worst {timing.lateness_max_ms:.3f} ms",
        "line errors": errors or "none",
        "dropped": dropped,
        "warnings": " ".join(status.warnings),
    }
    return "\n".join(f"{name:<13}{value}" for name, value in rows.items() if value)


def show_status(args: argparse.Namespace, status: Status, in_full: bool = False) -> None:
    command_line.show(
        args, status, describe(status) if in_full else f"{status.state}, controller {status.controller or 'none'}"
    )


def reporting(call: Callable[[Client, argparse.Namespace], Status], in_full: bool = False) -> command_line.Action:
    def action(args: argparse.Namespace) -> None:
        with Client(args.socket, clock.STARTED) as client:
            show_status(args, call(client, args), in_full)

    return action


def state_dirs(args: argparse.Namespace) -> list[Path]:
    return [args.state_dir] if args.state_dir else paths.client_state_dirs(args.socket)


def stopping(emergency: bool) -> command_line.Action:
    def action(args: argparse.Namespace) -> None:
        stop = reporting(lambda client, _: client.estop() if emergency else client.stop())
        try:
            stop(args)
        except Refused as error:
            if error.kind != "unreachable":
                raise
            stored = latching.store_stop(state_dirs(args), emergency)
            with contextlib.suppress(Refused):  # a daemon may have started, and read its state, in between
                stop(args)
                return
            raise Refused(
                error.kind, f"{error} {stored} With no daemon or `kv`, `kheperad --stop-motors` stops a robot."
            ) from error

    return action


def clear(args: argparse.Namespace) -> None:
    try:
        client = Client(args.socket)
    except Refused as error:
        if error.kind != "unreachable" or not (cleared := latching.clear_estop(state_dirs(args))):
            raise
        text = f"No daemon runs. Lifted the emergency stop in {' and '.join(map(str, cleared))}."
        command_line.show(args, {"cleared": list(map(str, cleared))}, text)
    else:
        with client:
            show_status(args, client.clear())


def load(client: Client, args: argparse.Namespace) -> Status:
    status = client.load(command_line.source_of(args), args.start, args.seed, args.steps)
    for warning in status.warnings:
        print(f"kheperactl: warning: {command_line.printable(warning)}", file=sys.stderr)
    return status


def evaluate(args: argparse.Namespace) -> None:
    source = command_line.source_of(args)
    with Client(args.socket, clock.STARTED) as client:
        result = client.evaluate(
            source, args.epochs, args.seconds, args.fitness, args.seed, args.top_speed, args.trace, reset=args.reset
        )
    lines = [
        f"epoch {number}: {epoch.fitness:.4f} over {epoch.cycles} cycles "
        f"({epoch.missing} missing, {epoch.implausible} impossible, {epoch.repeats} repeats)"
        for number, epoch in enumerate(result.epochs, 1)
    ]
    summary = f"{result.function} fitness {result.fitness:.4f}, at a top speed of {result.top_speed_mm_s:g} mm/s"
    command_line.show(args, result, "\n".join([*lines, summary]))


def watch(args: argparse.Namespace) -> None:
    with Client(args.socket) as client:
        frames = itertools.islice(client.watch(), args.ticks)
        if sys.stdout.isatty() and not args.json:
            from kheperad.cli.dashboard import show

            show(client.status(), frames)
            return
        for frame in frames:
            print(msgspec.json.encode(msgspec.structs.replace(frame, keyframe=None)).decode(), flush=True)


def view(args: argparse.Namespace) -> None:
    import asyncio

    from kheperad.cli.view.live import Live
    from kheperad.cli.view.playback import Playback
    from kheperad.cli.view.server import Feed, serve
    from kheperad.recording.files import Recording
    from kheperad.recording.index import Index

    feed: Feed
    if args.recording:
        feed = Playback(Index(Recording(args.recording)))
    else:
        with Client(args.socket) as client:
            client.status()
        feed = Live(client.path)
    asyncio.run(serve(feed, args.http_port, lambda url: command_line.show(args, {"url": url}, f"Open {url}")))


def record(args: argparse.Namespace) -> None:
    from kheperad.cli import recordings

    recordings.record(args)


def export(args: argparse.Namespace) -> None:
    from kheperad.cli import recordings

    recordings.export(args)


def replay(args: argparse.Namespace) -> None:
    from kheperad.cli import recordings

    recordings.replay(args)


def gripper(args: argparse.Namespace) -> None:
    with Client(args.socket) as client:
        grip = client.gripper(args.arm, args.jaws)
    moving = f" on its way to {args.arm}" if args.arm not in (None, grip.arm) else ""
    between = f"something of resistivity {grip.resistivity}" if grip.holds_something else "nothing"
    command_line.show(args, grip, f"arm at {grip.arm}{moving}, jaws at {grip.jaws}, {between} between them")


def calibrate(args: argparse.Namespace) -> None:
    from kheperad.cli import calibrating

    with Client(args.socket, clock.STARTED) as client:
        if args.forget:
            command_line.show(args, client.calibrate(None), "The readings are the robot's own again.")
            return
        found = calibrating.calibrate(client)
    pairs = enumerate(zip(found.floors, found.gains, strict=True))
    command_line.show(
        args, found, "\n".join(f"sensor {k}: less {floor:.0f}, times {gain:.2f}" for k, (floor, gain) in pairs)
    )


def host_files(args: argparse.Namespace) -> None:
    from kheperad.cli.host_files import write_out

    written = write_out(args.directory)
    command_line.show(args, {"files": list(map(str, written))}, f"Wrote {len(written)} files to {args.directory}.")


def doctor(args: argparse.Namespace) -> None:
    from kheperad.cli.doctor import diagnose

    diagnosis = diagnose(args.port, args.model)
    command_line.show(args, diagnosis, "\n".join(map(str, diagnosis.findings)))
    if failed := [finding for finding in diagnosis.findings if finding.fatal]:
        sys.exit(f"kheperactl: {failed[0].topic}: {command_line.printable(failed[0].text)}")


def show_genome(args: argparse.Namespace) -> None:
    from kheperad.cli.genomes import shown

    document = shown(command_line.source_of(args))
    command_line.show(args, document, document["description"])


def main() -> None:
    parser = command_line.Parser(prog="kheperactl", description="Control a running kheperad.")
    parser.add_argument(
        "--socket",
        metavar="PATH",
        help="the daemon's socket; default: $KHEPERAD_SOCKET, else your own, else the system's",
    )

    def command(name: str, action: command_line.Action, summary: str) -> command_line.Parser:
        subparser = parser.command(name, action, summary)
        subparser.add_argument(
            "--socket", metavar="PATH", default=argparse.SUPPRESS, help="the daemon's control socket"
        )
        return subparser

    def add_seed(subparser: command_line.Parser) -> None:
        subparser.add_argument(
            "--seed", type=command_line.whole_number, metavar="N", help="seeds the controller; default: a random one"
        )

    command("status", reporting(lambda c, _: c.status(), in_full=True), "show the state and timing")
    loading = command("load", reporting(load), "check and install a controller, even on a running robot")
    command_line.add_source_arguments(loading)
    loading.add_argument("--start", action="store_true", help="start the motors too")
    loading.add_argument(
        "--steps", type=command_line.positive(int), metavar="N", help="stop after this many steps; 600 are a minute"
    )
    add_seed(loading)
    add_seed(command("start", reporting(lambda c, args: c.start(args.seed)), "start the loaded controller afresh"))
    for latch in (
        command("stop", stopping(emergency=False), "stop the motors, and every program that drives them"),
        command("estop", stopping(emergency=True), "stop, and refuse to move until `clear`"),
        command("clear", clear, "lift an emergency stop or a fault"),
    ):
        latch.add_argument(
            "--state-dir",
            type=Path,
            metavar="DIR",
            help="the daemon's state directory, if no daemon runs; default: the usual one",
        )
    led = command("led", reporting(lambda c, args: c.led(args.index, args.state == "on")), "switch an LED")
    led.add_argument("index", type=int, help="the LED's number, from 0")
    led.add_argument("state", choices=["on", "off"], help="what to switch it to")

    scoring = command("evaluate", evaluate, "score a controller from measured wheel speeds")
    command_line.add_source_arguments(scoring)
    scoring.add_argument(
        "--epochs",
        type=command_line.positive(int),
        default=DEFAULT_TRIAL.epochs,
        help="how many epochs to score; default %(default)s",
    )
    scoring.add_argument(
        "--seconds",
        type=command_line.positive(float),
        default=DEFAULT_TRIAL.seconds,
        help="how long an epoch lasts; default %(default)g",
    )
    scoring.add_argument(
        "--fitness",
        choices=FITNESS,
        default=DEFAULT_TRIAL.fitness,
        help="which of the paper's functions; default %(default)s",
    )
    scoring.add_argument(
        "--top-speed",
        type=command_line.positive(float),
        metavar="MM_S",
        help=f"what counts as full speed; default: the genome's, or {DEFAULT_TRIAL.top_speed_mm_s:g}",
    )
    scoring.add_argument(
        "--reset", metavar="PLUGIN", help="the plugin that drives before each epoch, or none; default: the daemon's"
    )
    scoring.add_argument("--trace", action="store_true", help="with --json: add each cycle's readings and command")
    add_seed(scoring)

    watching = command("watch", watch, "follow the robot: a dashboard, or JSON lines when piped")
    watching.add_argument("--ticks", type=command_line.positive(int), metavar="N", help="end after this many ticks")

    viewing = command("view", view, "serve a page, on loopback, that shows the robot or plays a recording")
    viewing.add_argument("recording", nargs="?", type=Path, metavar="FILE.mcap", help="play this; needs no daemon")
    viewing.add_argument(
        "--http-port",
        type=command_line.whole_number,
        default=0,
        metavar="N",
        help="the page's port; default: any free one",
    )

    recording = command("record", record, "record every tick as MCAP, until Ctrl+C")
    recording.add_argument("recording", type=Path, metavar="FILE.mcap", help="the file to write")
    recording.add_argument("--seconds", type=command_line.positive(float), help="end after this long")
    recording.add_argument("--csv", type=Path, metavar="FILE.csv", help="also write the recording as CSV")
    exporting = parser.command("export", export, "write a recording as CSV; needs no daemon")
    exporting.add_argument("recording", type=Path, metavar="FILE.mcap", help="the recording to read")
    exporting.add_argument("csv", type=Path, metavar="FILE.csv", help="the file to write")
    replaying = parser.command("replay", replay, "feed a recording to its controller, or another")
    replaying.add_argument("recording", type=Path, metavar="FILE.mcap", help="the recording to read")
    command_line.add_source_arguments(replaying, optional=True)
    replaying.add_argument(
        "--seed", type=command_line.whole_number, metavar="N", help="seeds the controller; default: the recorded seed"
    )

    gripping = command("gripper", gripper, "move or read the gripper turret")
    gripping.add_argument("--arm", type=int, metavar="N", help="where the arm should go, from 165 (up) to 255 (down)")
    gripping.add_argument("--jaws", choices=["open", "close"], help="what the jaws should do")
    calibrating = command("calibrate", calibrate, "spin the robot beside a wall, and even out its infrared sensors")
    calibrating.add_argument("--forget", action="store_true", help="drop the calibration; the robot does not move")

    writing = parser.command("host-files", host_files, "write out the systemd units, config, dashboards and examples")
    writing.add_argument("directory", type=Path, metavar="DIR", help="where to write them")

    examining = parser.command("doctor", doctor, "with no daemon running, find the robot and check this host")
    examining.add_argument(
        "--model",
        default="khepera",
        metavar="NAME",
        help="the kind of robot; needed only for one that is not K-Team's, such as thymio",
    )
    examining.add_argument("--port", help="the robot's port; default: $KHEPERA_PORT, or the only USB serial adapter")

    genome = parser.command("genome", None, "look into a controller's file; needs no daemon")
    command_line.add_source_arguments(genome.command("show", show_genome, "print the network readably"))
    parser.run()


if __name__ == "__main__":
    main()

"""The `kheperad` command."""

import argparse
import asyncio
import contextlib
import signal
from pathlib import Path

import structlog

from kheperad import __version__
from kheperad.api import installed
from kheperad.api.errors import KheperaError
from kheperad.daemon import control
from kheperad.daemon.commands import Daemon
from kheperad.daemon.config import DEFAULT_METRICS, Config, load_config
from kheperad.daemon.connection import NOT_IN_LOCKSTEP
from kheperad.daemon.host import SIGNALS, first_of, hosted, signalled
from kheperad.daemon.observe.blackbox import Blackbox
from kheperad.daemon.observe.logs import logging_to_stderr
from kheperad.daemon.observe.metrics import Metrics
from kheperad.daemon.safety.stop_motors import stop_motors
from kheperad.host import command_line, eventloop, paths
from kheperad.host.notify import Notifier
from kheperad.link.holders import claim

log = structlog.get_logger()


async def serve(config: Config, args: argparse.Namespace) -> None:
    socket_path = Path(config.socket) if config.socket else paths.daemon_socket()
    state_dir = Path(config.state_dir) if config.state_dir else paths.state_dir(socket_path)
    metrics_address = command_line.address(config.metrics or DEFAULT_METRICS) if config.metrics != "off" else None
    notifier, ended = Notifier(), signalled()
    async with contextlib.AsyncExitStack() as stack:
        sink = stack.enter_context(logging_to_stderr(args.json))
        stack.enter_context(claim(str(socket_path)))
        listening = stack.enter_context(control.bind(socket_path))
        stack.callback(socket_path.unlink, missing_ok=True)
        state_dir.mkdir(parents=True, exist_ok=True)
        last_words = await stack.enter_async_context(contextlib.AsyncExitStack())  # for after the robot is stopped
        daemon = await stack.enter_async_context(hosted(config, state_dir, lockstep_only=config.free_run))
        blackbox = Blackbox(state_dir / "faults", config.recordings_mb, daemon.counts)
        daemon.observers.append(blackbox.frame)
        daemon.states.crashed.add_done_callback(lambda _: blackbox.save("crash"))
        last_words.push_async_callback(blackbox.close)
        sink.on_drop = lambda: daemon.counts.dropped.update(["log_lines"])
        metrics = metrics_address and await _serve_metrics(daemon, metrics_address, chosen=bool(config.metrics))
        await first_of(daemon.states.settled.wait(), asyncio.sleep(5), ended)  # so a first `start` finds the robot
        if daemon.states.reason.endswith(NOT_IN_LOCKSTEP):
            raise KheperaError(daemon.states.reason)
        server = await asyncio.start_unix_server(control.ControlServer(daemon).serve, sock=listening, backlog=512)
        stack.callback(server.close)
        ready = {"socket": str(socket_path), "metrics": metrics, "realtime": daemon.realtime}
        log.info("ready", version=__version__, port=daemon.connection.port.name, **ready)
        if args.json:
            command_line.show(args, ready, "")
        notifier.send("READY=1")
        await first_of(ended, daemon.states.crashed, _keep_alive(daemon, notifier))
        notifier.send("STOPPING=1")
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # the handlers go with the event loop


async def _serve_metrics(daemon: Daemon, address: tuple[str, int], chosen: bool) -> str | None:
    try:
        server = await asyncio.start_server(Metrics(daemon).serve, *address, limit=2**14)
    except OSError as error:
        problem = f"metrics on {address[0]}:{address[1]}: {error.strerror}. Choose another with --metrics."
        if chosen:
            raise KheperaError(problem) from error
        log.warning("no metrics", reason=problem)
        return None
    return f"{address[0]}:{server.sockets[0].getsockname()[1]}"


async def _keep_alive(daemon: Daemon, notifier: Notifier) -> None:
    """Feeds systemd's watchdog, unless there is a robot and the ticks have ceased."""
    interval_s = min(1.0, (notifier.watchdog_s or 4) / 4)
    while True:
        ticks = daemon.loop.ticks
        await asyncio.sleep(interval_s)
        await daemon.loop.ticker.quiet()
        ticking = daemon.loop.ticks != ticks or not daemon.states.connected or daemon.config.period_s > interval_s
        status = f"STATUS={daemon.states.state} {daemon.states.reason[:200]}"
        notifier.send(*([status, "WATCHDOG=1"] if ticking and notifier.watchdog_s else [status]))


def run(args: argparse.Namespace) -> None:
    config = load_config(args.config, vars(args))
    if args.stop_motors:
        port = config.port or paths.default_port()
        eventloop.run(stop_motors(port, config.driver()))
        command_line.show(args, {"port": port, "stopped": True}, f"{port}: stopped.")
    else:
        eventloop.run(serve(config, args))


def main() -> None:
    parser = command_line.Parser(prog="kheperad", description="Drive a robot. A flag wins over the config file.")
    parser.add_argument("--config", type=Path, metavar="FILE", help="read settings from this TOML file")
    parser.add_argument("--port", help="a device, socket://HOST:PORT, or sim:// for a virtual robot")
    parser.add_argument("--baud", type=int, metavar="N", help="the line's speed; default: the model's usual rate")
    parser.add_argument(
        "--model",
        metavar="NAME",
        help=f"the kind of robot: one of {', '.join(installed.names('robot'))}; default khepera",
    )
    parser.add_argument("--camera", metavar="NAME", help="auto (the default), none, k213, paper or epuck")
    parser.add_argument(
        "--floor-channel", type=int, metavar="N", help="the analogue channel of a Khepera's floor sensor"
    )
    parser.add_argument("--socket", metavar="PATH", help="where to make the control socket")
    parser.add_argument(
        "--metrics", metavar="HOST:PORT", help=f"where to serve metrics, or off; default {DEFAULT_METRICS}"
    )
    parser.add_argument("--state-dir", metavar="DIR", help="the folder for stops, calibration and recordings of faults")
    parser.add_argument(
        "--max-speed",
        type=command_line.positive(float),
        dest="max_speed_mm_s",
        metavar="MM_S",
        help="cap the wheels' speed; default 250",
    )
    parser.add_argument(
        "--period",
        type=command_line.positive(float),
        dest="period_s",
        metavar="SECONDS",
        help="the time from one tick to the next; default 0.1",
    )
    parser.add_argument(
        "--free-run",
        action="store_true",
        default=None,
        help="do not wait for deadlines; only for a --lockstep robot",
    )
    parser.add_argument("--stop-motors", action="store_true", help="only stop the robot, and exit")
    parser.set_defaults(action=run)
    parser.run()


if __name__ == "__main__":
    main()

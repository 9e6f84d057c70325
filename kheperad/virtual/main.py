"""The `khepera-sim` command: a virtual robot on a pseudo-terminal."""

import argparse
import asyncio
import contextlib
import gc
import math
import os
import re
import signal
import sys
from pathlib import Path
from typing import BinaryIO

import msgspec

from kheperad.api import installed
from kheperad.api.driver import LineSplitter, Setup, Turret, driver_for
from kheperad.api.errors import KheperaError
from kheperad.api.robot import PERIOD_S
from kheperad.api.settings import convert, read_toml
from kheperad.host import command_line, eventloop
from kheperad.host.processes import take_realtime
from kheperad.virtual.faults import KINDS, Exchange
from kheperad.virtual.setting import ARENAS, Setting
from kheperad.virtual.terminal import Terminal
from kheperad.virtual.truth import TruthServer, scene_of
from kheperad.virtual.wire import Wire

DERIVED = ("speeds", "counters", "brightest", "darkest")
"""The firmware works these out from the wheels and the image."""


class _CameraSetting(msgspec.Struct):
    camera: str | Turret


def camera_of(text: str) -> str | Turret:
    camera: str | Turret = text
    if text.startswith("{"):
        try:
            camera = convert(msgspec.json.decode(text), Turret, "--camera")
        except (msgspec.DecodeError, RecursionError) as error:
            raise KheperaError(f"--camera: {error}.") from error
    elif text.endswith(".toml"):
        camera = convert({"camera": read_toml(Path(text)).get("camera", "auto")}, _CameraSetting, text).camera
    return camera


class VirtualRobot:
    def __init__(self, args: argparse.Namespace, log: BinaryIO | None) -> None:
        # numba is slow to import, and --help needs none of it
        from kheperad.sim.single import SimulatedBody
        from kheperad.tasks.conditions import Stream, stream

        self._setting = Setting(args.arena, args.set)
        model = args.model or self._setting.model or "khepera"
        camera, plain = camera_of(args.camera), driver_for(Setup(model))
        plain.check_wire()
        camera = plain.usual_camera if camera == "auto" else camera
        setup = Setup(model, args.baud, camera, None, args.floor_channel, True, args.pixel_base, args.variant)
        driver = driver_for(setup)
        if args.round_trip and args.lockstep:
            raise KheperaError("--round-trip would do nothing with --lockstep, where nothing waits.")
        if driver.baud not in driver.bauds:
            raise KheperaError(f"a {driver.title} runs at {' or '.join(map(str, sorted(driver.bauds)))} baud.")
        robot = driver.robot
        arena, physics = self._setting.drawn(robot, args.seed)
        sensors = tuple(name for name in installed.names("sensor") if name not in DERIVED and driver.can_read(name))
        paint = stream(args.seed, Stream.STRIPES)
        self._body = SimulatedBody(robot, sensors, arena, physics, paint, args.seed, args.pose)
        self._args, self._log = args, log
        self._replied = 0.0
        self._truth = TruthServer(self._body.pose, scene_of(arena, robot, self._body.stripes()))
        self.terminal = Terminal(args.link, driver.baud, self._truth)
        self.wire = Wire(driver.firmware(self._body), driver, self._write, args.lockstep, args.seed)
        self.terminal.on_data = self._receive
        self.wire.round_trip_s = (args.round_trip or 0) / 1e3
        self.wire.on_executed = lambda exchange: self._truth.tell()
        self.wire.on_replied = self._record
        self.wire.faults.unplug = self._unplug

    def obey(self, order: str) -> None:
        if order == "scatter":
            self._body.scatter()
        elif seed := re.fullmatch(r"scene +(\d{1,20})", order):
            self._change_scene(int(seed[1]))
        elif order == "plug":
            self._plug_in()
        elif level := re.fullmatch(r"battery +(\d+\.?\d*)", order):
            self.wire.board.battery = float(level[1])
        else:
            self.wire.faults.order(order)

    def _change_scene(self, seed: int) -> None:
        from kheperad.tasks.conditions import Stream, stream

        self._body.enter(*self._setting.drawn(self._body.robot, seed), stream(seed, Stream.STRIPES))
        self._truth.scene = scene_of(self._body.arena, self._body.robot, self._body.stripes())
        self._body.scatter()

    def _unplug(self, seconds: float) -> None:
        """The robot drives on meanwhile."""
        if self.terminal.plugged_in:
            self.terminal.unplug()
            asyncio.get_running_loop().call_later(seconds, self._plug_in)

    def _plug_in(self) -> None:
        if not self.terminal.plugged_in:
            self.terminal.plug_in()

    def _write(self, data: bytes) -> None:
        self._replied = asyncio.get_running_loop().time()
        self.terminal.write(data)

    def _receive(self, data: bytes, now: float) -> None:
        baud = self.terminal.host_baud
        if self._args.round_trip and not self._args.baud:  # like Bluetooth, it ignores the host's rate
            self.wire.receive(data, now)
        elif baud == self._args.baud or (
            not self._args.baud and (self._args.lockstep or baud in self.wire.driver.bauds)
        ):
            self.wire.driver.baud = baud
            self.wire.receive(data, now)
        else:
            self.terminal.write(b"\xf8\x80")  # at the wrong rate, each side hears only framing errors

    def _record(self, exchange: Exchange) -> None:
        if self._log:
            entry = {
                "received": exchange.received,
                "arrived": exchange.arrived,
                "replied": self._replied,
                "request": exchange.request.decode("latin-1"),
                "reply": exchange.reply.decode("latin-1"),
                "fault": exchange.fault,
                "motors": self.wire.board.set_points,
                "pose": self._body.pose(),
                "collisions": self._body.collisions,
            }
            self._log.write(msgspec.json.encode(entry) + b"\n")


def read_orders(robot: VirtualRobot, lines: LineSplitter, ended: asyncio.Event) -> None:
    if not (data := os.read(0, 4096)):
        loop = asyncio.get_running_loop()
        loop.remove_reader(0)
        loop.call_later(1, ended.set)  # linger, so that a killed daemon's guardian still finds the robot
    for line in lines.feed(data):
        try:
            robot.obey(line.decode(errors="replace").strip())
        except KheperaError as error:
            print(f"khepera-sim: {error}", file=sys.stderr)


async def serve(args: argparse.Namespace) -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    with contextlib.ExitStack() as stack:
        robot = VirtualRobot(args, stack.enter_context(args.log.open("ab", buffering=0)) if args.log else None)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, ended.set)
        if args.stdin:
            loop.add_reader(0, read_orders, robot, LineSplitter(), ended)
        robot.terminal.plug_in()
        stack.callback(robot.terminal.unplug)
        for fault in args.fault:
            robot.obey(fault)
        if not args.lockstep:
            take_realtime(args.priority)
        gc.freeze()
        place = args.link or robot.terminal.device
        text = f"A virtual {robot.wire.driver.title} is on {place}. Ctrl+C ends it."
        command_line.show(args, {"device": robot.terminal.device, "link": str(place)}, text)
        while not ended.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), 5 * PERIOD_S)
            robot.wire.catch_up()


def pose(text: str) -> tuple[float, float, float]:
    with contextlib.suppress(ValueError):
        x, y, heading = map(float, text.split(","))
        if math.hypot(x, y, heading) < 1e9:
            return x, y, heading
    raise argparse.ArgumentTypeError(f"expected X,Y,DEG, such as 250,300,90, not {text!r}")


def main() -> None:
    parser = command_line.Parser(prog="khepera-sim", description="A virtual robot on a pseudo-terminal.")
    parser.add_argument("--link", type=Path, metavar="PATH", help="make a link to the device here")
    parser.add_argument(
        "--model",
        metavar="NAME",
        help=f"the kind of robot: one of {', '.join(installed.names('robot'))}; default: a task's, or khepera",
    )
    parser.add_argument("--baud", type=int, metavar="N", help="answer only at this rate; default: follow the host")
    parser.add_argument(
        "--camera",
        default="auto",
        metavar="NAME",
        help="k213, paper, epuck, none, or a daemon's config file; default: the model's usual one",
    )
    parser.add_argument(
        "--arena",
        default="stripes",
        metavar="NAME",
        help=f"{', '.join(ARENAS)}, a task's preset such as light, or an experiment's TOML file",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change the arena or physics, as in arena.width_mm=800",
    )
    parser.add_argument("--pose", type=pose, metavar="X,Y,DEG", help="start here, in mm; default: at random")
    parser.add_argument(
        "--seed",
        type=command_line.whole_number,
        default=1,
        metavar="N",
        help="chooses the scene, start, noise and faults; default 1",
    )
    parser.add_argument(
        "--floor-channel",
        type=int,
        choices=range(6),
        help="the analogue channel of a Khepera's floor sensor; default 5",
    )
    parser.add_argument("--variant", metavar="NAME", help="another build of the model, such as e-puck2")
    parser.add_argument(
        "--round-trip", type=command_line.positive(float), metavar="MS", help="delay each exchange, as Bluetooth does"
    )
    parser.add_argument(
        "--pixel-base", type=int, choices=(0, 1), default=0, help="the index of the K213's first pixel; default 0"
    )
    parser.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="KIND=CHANCE",
        help=f"strike each exchange with this chance, as in lose=0.01. Kinds: {', '.join(KINDS)}",
    )
    parser.add_argument("--lockstep", action="store_true", help="never wait: each motor command is 100 ms")
    parser.add_argument("--log", type=Path, metavar="FILE", help="append each exchange and the pose, as JSON lines")
    parser.add_argument(
        "--priority", type=int, choices=range(100), default=40, metavar="N", help="real-time priority, if allowed"
    )
    parser.add_argument("--stdin", action="store_true", help="take faults from standard input; end when it closes")
    parser.set_defaults(action=lambda args: eventloop.run(serve(args)))
    parser.run()


if __name__ == "__main__":
    main()

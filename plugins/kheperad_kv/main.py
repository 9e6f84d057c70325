"""The `kv` command, also known as `kv7`."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import msgspec

from kheperad.api import KheperaError, Source, convert
from kheperad.api.robot import PERIOD_S
from kheperad.api.settings import read_bytes
from kheperad.host import clock, command_line
from kheperad_kv import KvPlugin, check, draw, parse
from kheperad_kv.net import Options
from kheperad_kv.printer import Printer

LAST_WORDS_S = 0.2
"""How long output may take once a signal or an error has ended the run."""


def source_of(args: argparse.Namespace) -> Source:
    options = {name: value for name in Options.__struct_fields__ if (value := getattr(args, name, None)) is not None}
    convert(options, Options, "command line")
    return Source(str(args.file), read_bytes(args.file), options=options)


def run(args: argparse.Namespace) -> int:
    from kheperad import runner

    source = source_of(args)
    net = parse.read(source)
    for warning in KvPlugin().warnings(source):
        print(f"kv: warning: {command_line.printable(warning)}", file=sys.stderr)
    settings = {
        "port": args.port,
        "baud": args.baud,
        "model": args.model,
        "floor_channel": args.floor_channel,
        "camera": "auto" if net.sees else "none",
        "period_s": args.period or PERIOD_S,
        "free_run": args.period is None,
        "max_speed_mm_s": args.max_speed,
        "reply_slack_s": args.reply_slack,
        "stall_s": args.stall,
        "state_dir": args.state_dir,
    }
    config = convert(
        {key: value for key, value in settings.items() if value is not None}, runner.Config, "command line"
    )
    out, err = Printer(sys.stdout.fileno()), Printer(sys.stderr.fileno())
    result: dict[str, Any] = {"steps": 0, "steps_per_second": None, "probes": {}, "capped_steps": 0}
    began = 0.0

    def on_step(frame: runner.Frame) -> None:
        nonlocal began
        step = result["steps"] = result["steps"] + 1
        result["probes"] = frame.telemetry.get("probes", {})
        result["capped_steps"] += frame.capped
        if step == 1:
            began = time.monotonic()
        else:
            result["steps_per_second"] = (step - 1) / (time.monotonic() - began)
        lines = [] if step % 100 else [f"step {step}"]
        lines += [
            f"step {step}: node {n} input {p['input']:.6g} output {p['output']:.6g}"
            for n, p in result["probes"].items()
        ]
        if lines and not args.json:
            out.print("\n".join(lines), droppable=True)

    def warn(text: str) -> None:
        err.print(f"kv: warning: {command_line.printable(text)}")

    probed = any(node.probed for node in net.nodes)
    patience_s: float | None = LAST_WORDS_S
    try:
        signal = runner.run(source, args.steps, config, args.seed, on_step, probed, warn, clock.STARTED)
        patience_s = LAST_WORDS_S if signal else None
        out.print(msgspec.json.encode(result).decode() if args.json else f"Stopped after {result['steps']} steps.")
    finally:
        if out.dropped:
            warn(f"the output of {out.dropped} steps is lost, since it was not read in time.")
        err.close(patience_s)
        out.close(patience_s)
    return 128 + signal if signal else 0


def check_file(args: argparse.Namespace) -> None:
    net = parse.read(source_of(args))
    slips, choices = check.slips(net), check.choices(net)
    lines = [f"{args.file}:{slip.line}: warning: {slip.text}" for slip in slips]
    lines += [f"{args.file}: note: {choice}" for choice in choices]
    document = {"summary": net.summary(), "warnings": [slip._asdict() for slip in slips], "choices": choices}
    command_line.show(args, document, "\n".join([*lines, f"{args.file}: {net.summary()}, no errors."]))


def draw_file(args: argparse.Namespace) -> None:
    svg = draw.draw(parse.read(source_of(args)))
    if args.out:
        if args.out.exists() and args.out.samefile(args.file):
            raise KheperaError(
                f"{args.out}: is the network itself. Choose another name, such as one that ends in .svg."
            )
        args.out.write_text(svg, encoding="utf-8")
    command_line.show(args, {"svg": svg}, f"Wrote {args.out}." if args.out else svg)


def baud(text: str) -> int:
    return int(text.upper().removeprefix("B"))


def main() -> None:
    if next((word for word in sys.argv[1:] if word != "--json"), None) in ("check", "draw"):
        parser = command_line.Parser(prog="kv")
        parser.command("check", check_file, "report errors and likely slips").add_argument(
            "file", type=Path, help="the .net file"
        )
        drawing = parser.command("draw", draw_file, "draw the network as SVG")
        drawing.add_argument("file", type=Path, help="the .net file")
        drawing.add_argument(
            "-o", "--out", type=Path, metavar="FILE.svg", help="the file to write; default: standard output"
        )
        parser.run()
    parser = command_line.Parser(
        prog="kv",
        description="Run a hand-written network on a robot.",
        epilog="Also: `kv check FILE` reports errors and likely slips, and `kv draw FILE` draws the network as SVG.",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="the .net file")
    parser.add_argument("steps", type=command_line.whole_number, metavar="STEPS", help="how many steps to run")
    parser.add_argument(
        "-b", "--baud", type=baud, metavar="B9600", help="the line's speed; default: the model's usual rate"
    )
    parser.add_argument("-p", "--port", help="a device, socket://HOST:PORT, or sim:// for a virtual robot")
    parser.add_argument("--model", default="khepera", metavar="NAME", help="the kind of robot; default khepera")
    parser.add_argument(
        "--floor-channel", type=int, metavar="N", help="the analogue channel of a Khepera's floor sensor"
    )
    parser.add_argument(
        "--period",
        type=command_line.positive(float),
        metavar="SECONDS",
        help="the time from step to step; default: as fast as the line allows",
    )
    parser.add_argument(
        "--max-speed", type=command_line.positive(float), metavar="MM_S", help="cap the wheels' speed; default 250"
    )
    parser.add_argument(
        "--stall",
        type=float,
        metavar="SECONDS",
        help="stop a robot that is blocked for this long; default 10, 0 for never",
    )
    parser.add_argument(
        "--state-dir", metavar="DIR", help="the folder with the calibration and stops; default: the daemon's"
    )
    parser.add_argument("--reply-slack", type=float, metavar="SECONDS", help="how late a reply may be, as over a radio")
    parser.add_argument(
        "--seed", type=command_line.whole_number, metavar="N", help="makes noise and random weights repeatable"
    )
    parser.add_argument(
        "--ir-zero-crossing", type=float, metavar="RAW", help="the infrared reading that gives 0; default 500"
    )
    parser.add_argument(
        "--a-zero-crossover", type=float, metavar="RAW", help="the ambient reading that gives 0; default 250"
    )
    parser.add_argument("--vision-sample", type=int, metavar="N", help="ask the turret every N steps; default 1")
    parser.add_argument(
        "--vision-range",
        choices=("unit", "signed"),
        help="whether V 1 and V 2 give 0 to 1 (unit, the default) or -1 to 1",
    )
    parser.set_defaults(action=run)
    parser.run()

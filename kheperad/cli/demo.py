"""`make demo`: evolves a spiking network, which then steers a virtual robot through a serial device and the daemon."""

import contextlib
import json
import math
import select
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from kheperad.api.errors import KheperaError
from kheperad.client import Client
from kheperad.host import command_line
from kheperad.rpc.scene import Pose, Scene

COLUMNS, ROWS = 30, 18
ARROWS = "→↗↑↖←↙↓↘"
TRAIL_TICKS = 300
UNATTENDED_S = 20.0


def command(name: str, *words: object) -> list[str]:
    print("$", name, *words, flush=True)
    return [str(Path(sys.executable).parent / name), *map(str, words)]


@contextlib.contextmanager
def serving(words: list[str]) -> Iterator[dict[str, Any]]:
    with subprocess.Popen([*words, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout
            if "error" in (ready := json.loads(process.stdout.readline() or '{"error": "it did not start"}')):
                raise KheperaError(f"{words[0]}: {ready['error']}")
            yield ready
        finally:
            process.terminate()


def picture(scene: Scene, poses: Sequence[Pose]) -> Text:
    grid = [[" "] * COLUMNS for _ in range(ROWS)]
    for index, pose in enumerate(poses, 1):
        mark = ARROWS[round(math.degrees(pose.heading_rad) / 45) % 8] if index == len(poses) else "·"
        grid[ROWS - 1 - int(pose.y_mm / scene.height_mm * ROWS)][int(pose.x_mm / scene.width_mm * COLUMNS)] = mark
    rim = "─" * COLUMNS
    text = Text("\n".join([f"┌{rim}┐", *(f"│{''.join(row)}│" for row in grid), f"└{rim}┘", ""]))
    text.highlight_regex(f"[{ARROWS}]", "bold reverse green")
    return text


def follow(client: Client, seconds: float | None) -> None:
    """With no `seconds`, until a line is typed."""
    poses, scene = deque[Pose](maxlen=TRAIL_TICKS), None
    with Live(console=Console(), auto_refresh=False) as live:
        for ticks, frame in enumerate(client.watch(), 1):
            if (scene := frame.scene or scene) and frame.pose:
                poses.append(frame.pose)
                live.update(picture(scene, poses), refresh=True)
            if ticks >= seconds * 10 if seconds else select.select([sys.stdin], [], [], 0)[0] and sys.stdin.readline():
                return


def demo(seconds: float | None) -> None:
    seconds = seconds or (None if sys.stdin.isatty() else UNATTENDED_S)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.ExitStack() as stack:
        evolving = command(
            "khepera-evolve", "run", "--preset=proximity-explicit", "--generations=40", "--seed=1", "--out=run"
        )
        subprocess.run(evolving, check=True)
        socket = ("--socket", "control.sock")
        stack.enter_context(serving(command("kheperad", "--port", "sim://", *socket, "--state-dir", ".")))
        subprocess.run(command("kheperactl", *socket, "load", "run/best.bin", "--start"), check=True)
        url = stack.enter_context(serving(command("kheperactl", *socket, "view")))["url"]
        ending = f"The demo ends in {seconds:g} s." if seconds else "Enter ends the demo."
        print(f"\nSee the robot in its arena: open {url}\n{ending}", flush=True)
        with Client("control.sock") as client:
            follow(client, seconds)
        subprocess.run(command("kheperactl", *socket, "status"), check=True)


if __name__ == "__main__":
    parser = command_line.Parser(prog="demo", description=__doc__)
    parser.add_argument(
        "--seconds",
        type=command_line.positive(float),
        help=f"default: until Enter, or {UNATTENDED_S:g} with no terminal",
    )
    parser.set_defaults(action=lambda args: demo(args.seconds))
    parser.run()

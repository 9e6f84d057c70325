"""`make demo`: evolves a spiking network, which then steers a virtual robot through a serial device and the daemon."""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.text import Text

from kheperad.api.errors import KheperaError
from kheperad.client import Client
from kheperad.host import command_line

COLUMNS, ROWS = 40, 24
ARENA_MM = (500, 600)
ARROWS = "→↗↑↖←↙↓↘"


def command(name: str, *words: object) -> list[str]:
    print("$", name, *words, flush=True)
    return [str(Path(sys.executable).parent / name), *map(str, words)]


@contextlib.contextmanager
def serving(words: list[str]) -> Iterator[None]:
    with subprocess.Popen([*words, "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout
            if error := json.loads(process.stdout.readline() or '{"error": "it did not start"}').get("error"):
                raise KheperaError(f"{words[0]}: {error}")
            yield
        finally:
            process.terminate()


def picture(poses: list[list[float]]) -> Text:
    grid = [[" "] * COLUMNS for _ in range(ROWS)]
    for index, (x, y, heading) in enumerate(poses, 1):
        mark = ARROWS[round(heading / 45) % 8] if index == len(poses) else "·"
        grid[ROWS - 1 - int(y / ARENA_MM[1] * ROWS)][int(x / ARENA_MM[0] * COLUMNS)] = mark
    rim = "─" * COLUMNS
    text = Text("\n".join([f"┌{rim}┐", *(f"│{''.join(row)}│" for row in grid), f"└{rim}┘", ""]))
    text.highlight_regex(f"[{ARROWS}]", "bold reverse green")
    return text


def demo(seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.ExitStack() as stack:
        evolving = command(
            "khepera-evolve", "run", "--preset=proximity-explicit", "--generations=40", "--seed=1", "--out=run"
        )
        subprocess.run(evolving, check=True)
        socket = ("--socket", "control.sock")
        stack.enter_context(serving(command("khepera-sim", "--link", "robot", "--log", "robot.log")))
        stack.enter_context(serving(command("kheperad", "--port", "robot", *socket, "--state-dir", ".")))
        subprocess.run(command("kheperactl", *socket, "load", "run/best.bin", "--start"), check=True)
        log = stack.enter_context(Path("robot.log").open("rb"))
        poses: list[list[float]] = []
        unread = b""
        with Client("control.sock") as client, Live(console=Console(), auto_refresh=False) as live:
            for _ in zip(range(round(seconds * 10)), client.watch(), strict=False):
                *lines, unread = (unread + log.read()).split(b"\n")
                poses += [json.loads(line)["pose"] for line in lines[-1:]]
                live.update(picture(poses), refresh=True)
        subprocess.run(command("kheperactl", *socket, "status"), check=True)


if __name__ == "__main__":
    parser = command_line.Parser(prog="demo", description=__doc__)
    parser.add_argument("--seconds", type=command_line.positive(float), default=20)
    parser.set_defaults(action=lambda args: demo(args.seconds))
    parser.run()

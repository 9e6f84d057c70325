"""What all commands have in common: `--version`, `--json`, and errors without a traceback."""

import argparse
import math
import os
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import msgspec

from kheperad import __version__
from kheperad.api import Source
from kheperad.api.errors import KheperaError
from kheperad.api.registry import read_source
from kheperad.api.settings import assignments

Action = Callable[[argparse.Namespace], int | None]

LARGEST_NUMBER = 1e15
"""Far beyond any count or time that a flag means, and small enough to reckon with."""


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._commands: Any = None
        self.register("type", int, _bounded(int))
        self.register("type", float, _bounded(float))
        self.add_argument("--version", action="version", version=f"{self.prog.split()[0]} {__version__}")
        self.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON document")

    def command(self, name: str, action: Action | None, summary: str) -> "Parser":
        if self._commands is None:
            self._commands = self.add_subparsers(metavar="COMMAND", required=True)
        parser: Parser = self._commands.add_parser(name, help=summary, description=summary)
        parser.set_defaults(action=action)
        return parser

    def error(self, message: str) -> NoReturn:
        super().error(printable(re.sub(r"(\d{20})\d{20,}", r"\1...", message)))

    def run(self) -> NoReturn:
        args = self.parse_args(namespace=argparse.Namespace(json=False))
        try:
            code = args.action(args)
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            code = 141
        except (KheperaError, OSError) as error:
            print(f"{self.prog}: {printable(str(error))}", file=sys.stderr)
            if args.json:
                print(msgspec.json.encode({"error": str(error)}).decode())
            code = 1
        except KeyboardInterrupt:
            code = 130
        sys.exit(code)


def show(args: argparse.Namespace, document: object, text: str) -> None:
    """Print a command's result, as JSON if that was asked for."""
    print(msgspec.json.encode(document).decode() if args.json else printable(text), flush=True)


def printable(text: str) -> str:
    """Users' text may hold terminal control codes: spell them out."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def _bounded(kind: Callable[[str], float], largest: float = LARGEST_NUMBER) -> Callable[[str], float]:
    def number(text: str) -> float:
        try:
            if abs(float(text)) > largest:  # first, since int() refuses thousands of digits as if they were none
                raise argparse.ArgumentTypeError(f"{text} is far too large")
            if not math.isnan(value := kind(text)):
                return value
        except ValueError:
            pass
        expected = "a whole number" if kind is int else "a number, with a point for decimals"
        raise argparse.ArgumentTypeError(f"expected {expected}, not {text!r}")

    return number


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if (value := _bounded(kind)(text)) <= 0:
            raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
        return value

    return number


def whole_number(text: str) -> int:
    if not 0 <= (value := int(_bounded(int, 2**64)(text))) < 2**63:
        raise argparse.ArgumentTypeError(f"must be 0 or more, and below 2^63, not {text}")
    return value


def address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or float(port) > 65535:
        raise KheperaError(f"{text[:80]!r}: expected HOST:PORT, with a port up to 65535, such as 127.0.0.1:9747.")
    return host.strip("[]") or "127.0.0.1", int(float(port))


def add_source_arguments(
    parser: argparse.ArgumentParser, optional: bool = False, what: str = "a controller's file"
) -> None:
    parser.add_argument(
        "file", nargs="?" if optional else None, metavar="FILE|NAME", help=f"{what}, or a plugin's name"
    )
    parser.add_argument(
        "--preset", metavar="NAME", help="for a file of bare bits: the preset whose network they describe"
    )
    parser.add_argument(
        "--option", action="append", default=[], metavar="KEY=VALUE", help="pass an option to the plugin"
    )
    parser.add_argument(
        "--force", action="store_true", help="accept a genome evolved for another model, camera or calibration"
    )


def source_of(args: argparse.Namespace) -> Source:
    return read_source(args.file, args.preset, assignments(args.option), args.force)

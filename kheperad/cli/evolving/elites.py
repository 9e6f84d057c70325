"""`khepera-evolve elites`: lists the archive of a run, and saves any of its elites as a genome."""

import argparse
from pathlib import Path

from kheperad import evolve
from kheperad.api.errors import KheperaError
from kheperad.host import command_line

SHOWN = 10


def elites(args: argparse.Namespace) -> None:
    stored = evolve.Elites(args.run)
    if args.near:
        chosen = [stored.nearest(args.near)]
    elif args.cell is not None:
        chosen = [stored.in_cell(args.cell)]
    else:
        chosen = stored.best(1 if args.out else len(stored.all) if args.json else SHOWN)
    lines = [
        f"{len(stored.all)} of {stored.archive.size} cells are filled.",
        "  cell    fitness  generation  descriptor",
    ]
    for elite in chosen:
        descriptor = " ".join(f"{number:.4g}" for number in elite.descriptor)
        lines.append(f"{elite.cell:>6} {elite.fitness:>10.3f} {elite.generation:>11}  {descriptor}")
    if args.out:
        if args.out.exists() and args.out.resolve().parent == args.run.resolve():
            raise KheperaError(
                f"{args.out}: exists in the run's directory, and is not overwritten. Choose another name."
            )
        stored.save(chosen[0], args.out)
        lines.append(f"Wrote {args.out}.")
    command_line.show(
        args, {"cells": stored.archive.size, "filled": len(stored.all), "elites": chosen}, "\n".join(lines)
    )


def add_command(parser: command_line.Parser) -> None:
    command = parser.command("elites", elites, "list the fittest elites in a run's archive, or save one as a genome")
    command.add_argument("run", type=Path, metavar="DIR", help="the run's directory")
    which = command.add_mutually_exclusive_group()
    which.add_argument("--near", type=float, nargs="+", metavar="X", help="the elite nearest to this descriptor")
    which.add_argument(
        "--cell", type=command_line.whole_number, metavar="N", help="the elite in this cell of archive.csv"
    )
    command.add_argument(
        "--out", type=Path, metavar="FILE", help="save the chosen elite, or else the fittest, as a genome"
    )

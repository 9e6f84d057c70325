"""The flags of `khepera-evolve` that choose and change an experiment."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kheperad import evolve
from kheperad.api import KheperaError, Physics, registry
from kheperad.api.settings import assignments, convert, merged, read_toml
from kheperad.host import command_line

if TYPE_CHECKING:
    from kheperad.evolve.experiment import Experiment


def add_changes(parser: command_line.Parser) -> None:
    add = parser.add_argument
    add("--physics", type=Path, metavar="FILE", help="take [physics] from this file, such as one that `fit` wrote")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change the experiment, as in trial.epochs=4")


def _physics(file: Path) -> dict[str, Any]:
    if not isinstance(table := read_toml(file).get("physics"), dict):
        raise KheperaError(f"{file}: has no [physics] table.")
    convert(table, Physics, f"{file}: [physics]")
    return {"physics": table}


def changes_of(args: argparse.Namespace) -> dict[str, Any]:
    flags = {name: value for name in ("generations", "saver") if (value := getattr(args, name, None))}
    changes = merged(_physics(args.physics) if args.physics else {}, assignments(args.set))
    return merged(changes, {"search": flags} if flags else {})


def experiment_of(args: argparse.Namespace, on_robots: bool) -> "Experiment":
    if not args.preset and not args.experiment:
        raise KheperaError(f"pass an experiment's file, or --preset with one of {', '.join(registry.presets())}.")
    from kheperad.evolve import idle

    experiment = evolve.load_experiment(args.preset, args.experiment, changes := changes_of(args))
    idle.refuse(changes, [idle.in_a_run(experiment, on_robots)])
    return experiment

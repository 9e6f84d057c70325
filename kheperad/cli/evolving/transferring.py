"""`khepera-evolve fit`, `compare` and `transfer`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from kheperad import evolve
from kheperad.api import KheperaError
from kheperad.api.settings import assignments
from kheperad.cli.evolving import assessing
from kheperad.cli.evolving.changes import add_changes, changes_of, experiment_of
from kheperad.host import clock, command_line

if TYPE_CHECKING:
    from kheperad.evolve.experiment import Experiment


def fit(args: argparse.Namespace) -> None:
    from kheperad.evolve.fitting.probing import USUAL_S

    if args.recording and (args.socket or args.seconds):
        raise KheperaError("a recording is fitted as it is. Leave out --socket and --seconds, or leave it out.")
    options = {"seed": args.seed, "began": clock.STARTED, "say": evolve.PrintedProgress().note}
    found = evolve.fit(args.out, args.socket, args.recording, seconds=args.seconds or USUAL_S, **options)
    wrote = f"Wrote {args.out}, and {args.out.with_suffix('.png')} with the fit against the data."
    command_line.show(args, found, "\n".join([*found.findings(), f"{wrote} Use it with --physics {args.out}."]))


def compare(args: argparse.Namespace) -> None:
    from kheperad.evolve import idle

    idle.refuse(changes := changes_of(args), [idle.IN_A_TEST])
    source, conditions = assessing.subject(args, changes)
    say = evolve.PrintedProgress().note
    found = evolve.compare(source, conditions, args.socket, args.trials, args.seed, args.tolerance, clock.STARTED, say)
    command_line.show(args, found, f"{source.name}: {found}")


def transfer(args: argparse.Namespace) -> None:
    experiment = experiment_of(args, on_robots=False)
    measured = changes_of(args)["physics"] if args.physics else None
    changes = {table: values for table, values in assignments(args.set).items() if table in ("physics", "variation")}
    name = args.experiment.stem if args.experiment else args.preset
    go_on(
        args,
        experiment,
        args.socket,
        seed=args.seed,
        name=name,
        minutes=args.minutes,
        searches=args.searches,
        measured=measured,
        changes=changes,
    )


def go_on(args: argparse.Namespace, experiment: "Experiment | None", socket: str | None, **options: object) -> None:
    from kheperad.evolve.runs.progress import duration
    from kheperad.evolve.transferring import stages

    options |= {"jobs": args.jobs, "progress": evolve.PrintedProgress(), "began": clock.STARTED}
    summary = stages.transfer(experiment, args.out, socket, **options)  # type: ignore[arg-type]
    scores = ", ".join(f"{fitness:.3f}" for fitness in summary.finalists)
    lines = [
        f"Seed {summary.seed}. On the robot, the finalists scored {scores}.",
        f"{args.out / 'best.bin'} in fresh trials: {summary.champion}",
        f"It took {duration(summary.robot_s)} of robot time.",
    ]
    command_line.show(args, summary, "\n".join(lines))


def add_commands(parser: command_line.Parser) -> None:
    fitting = parser.command("fit", fit, "let a robot measure itself in its arena, and write its [physics]")
    fitting.add_argument(
        "recording", nargs="?", type=Path, metavar="RECORDING", help="fit this recording, and drive no robot"
    )
    fitting.add_argument(
        "--out", type=Path, required=True, metavar="FILE.toml", help="the file for the [physics] table"
    )
    fitting.add_argument(
        "--seconds", type=command_line.positive(float), metavar="S", help="how long to drive; default 270, at most 300"
    )

    comparing = parser.command("compare", compare, "score a controller in the simulator and on a robot")
    command_line.add_source_arguments(comparing)
    add = comparing.add_argument
    add("--experiment", type=Path, metavar="FILE", help="compare under this file's conditions")
    add(
        "--trials",
        type=command_line.positive(int),
        default=10,
        metavar="N",
        help="how many trials on the robot; default 10",
    )
    add(
        "--tolerance",
        type=command_line.positive(float),
        metavar="GAP",
        help="the largest gap that counts as agreeing; default 3%% of the fitness",
    )
    add_changes(comparing)

    moving = parser.command("transfer", transfer, "fit a robot, evolve in its simulator, and try the finalists on it")
    add = moving.add_argument
    add("experiment", nargs="?", type=Path, metavar="EXPERIMENT.toml", help="the experiment's file; or use --preset")
    add("--preset", metavar="NAME", help="a ready-made experiment, such as proximity-robust")
    add("--out", type=Path, required=True, metavar="DIR", help="the directory for the results")
    add(
        "--minutes",
        type=command_line.positive(float),
        metavar="M",
        help="how much of the robot's time to use in all; default 30",
    )
    add("--searches", type=command_line.positive(int), metavar="N", help="separate runs in the simulator; default 3")
    add(
        "--generations",
        type=command_line.positive(int),
        metavar="N",
        help="how many generations in all; default: the experiment's",
    )
    add("--jobs", type=command_line.positive(int), metavar="N", help="cores to simulate on; default all")
    add(
        "--seed",
        type=command_line.whole_number,
        metavar="N",
        help="seeds what is random; default: a random one, which is stored",
    )
    add_changes(moving)

    for command in (fitting, comparing):
        command.add_argument(
            "--seed", type=command_line.whole_number, default=0, metavar="N", help="seeds what is random; default 0"
        )
    for command in (fitting, comparing, moving):
        command.add_argument(
            "--socket", metavar="PATH", help="the socket of the robot's daemon; default: the usual one"
        )

"""`khepera-evolve test`."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from kheperad import evolve
from kheperad.api import KheperaError, Source
from kheperad.cli.evolving.changes import changes_of
from kheperad.host import clock, command_line

if TYPE_CHECKING:
    from kheperad.evolve.analysis.lesions import Lesion
    from kheperad.evolve.experiment import Experiment
    from kheperad.evolve.scoring.unseen import Assessment

PICTURES = (".svg", ".png", ".pdf")
PLOTTED_TRIALS = 8


def test(args: argparse.Namespace) -> None:
    from kheperad.evolve import idle

    if args.socket and args.blind:
        raise KheperaError("--blind is for simulation. On a robot, cover the camera.")
    if args.socket and (args.plot or args.lesion):
        raise KheperaError("--plot and --lesion are for simulation. Leave out --socket.")
    if args.blind and args.lesion:
        raise KheperaError("--lesion compares with the intact controller, so it does not go with --blind.")
    if args.plot and (args.plot.suffix.lower() not in PICTURES or not args.plot.parent.is_dir()):
        raise KheperaError(
            f"--plot {args.plot}: name a file that ends in {', '.join(PICTURES)}, in a folder that exists."
        )
    idle.refuse(changes := changes_of(args), [idle.IN_A_TEST])
    source, conditions = subject(args, changes)
    idle.refuse(changes, [idle.in_a_test(conditions, on_a_robot=bool(args.socket))])
    (_on_a_robot if args.socket else _in_simulation)(args, source, conditions)


def subject(args: argparse.Namespace, changes: Mapping[str, Any]) -> tuple[Source, "Experiment"]:
    """The directory of a run or a transfer stands for its champion and its experiment."""
    from kheperad.evolve.experiment import conditions_for
    from kheperad.evolve.runs.directory import RunDirectory
    from kheperad.evolve.transferring.directory import TransferDirectory

    transfer, run, best = TransferDirectory(args.file), RunDirectory(args.file), None
    if transfer.settings_file.is_file():
        best, run = transfer.best(), transfer.search(1)
    elif not run.settings_file.is_file():
        source = command_line.source_of(args)
        return source, conditions_for(source, args.experiment, changes)
    if args.preset or args.option:
        raise KheperaError(f"{args.file}: a run takes neither --preset nor --option.")
    if (best := best or run.best()) is None:
        raise KheperaError(f"{run.path}: this run has no champion yet. `khepera-evolve resume` goes on with it.")
    conditions, own = conditions_for(best, args.experiment, changes), (settings := run.settings()).own_function
    if conditions.task and not conditions.task.folder:
        conditions = run.with_its_task(conditions, settings)
    if own and not conditions.task:
        raise KheperaError(f"{run.path}: its fitness is `{own}`, which only Python can pass. Use `assess` there.")
    return msgspec.structs.replace(best, force=args.force), conditions


def _on_a_robot(args: argparse.Namespace, source: Source, conditions: "Experiment") -> None:
    from kheperad.evolve.scoring.robot_trials import assess_on_robot

    say = evolve.PrintedProgress().note
    result = assess_on_robot(source, conditions, args.socket, args.trials or 10, args.seed, clock.STARTED, say)
    command_line.show(args, result, _table(f"{source.name} in {result.trials} trials on the robot", result.rows()))


def _in_simulation(args: argparse.Namespace, source: Source, conditions: "Experiment") -> None:
    from kheperad.evolve.analysis.baselines import baselines
    from kheperad.evolve.analysis.lesions import lesions

    trials, task = args.trials or 200, conditions.checked_task()
    result = evolve.assess(source, conditions, trials, args.seed, args.blind)
    others = baselines(conditions, task, trials, args.seed, evolve.PrintedProgress().note)
    document = msgspec.structs.asdict(result) | {"baselines": others}
    heading = f"{source.name} on {trials} unseen trials{', blinded' if args.blind else ''}"
    parts = [_table(heading, result.rows()), _beside(result, others)]
    if args.lesion:
        document["lesions"] = ranked = lesions(source, conditions, task, trials, args.seed)
        parts.append(_losses(ranked, task.has_success))
    if args.plot:
        from kheperad.evolve.reports import figures, paths
        from kheperad.evolve.scoring.rollouts import unseen_trials

        shown = next(unseen_trials(source, conditions, task, min(trials, PLOTTED_TRIALS), args.seed, args.blind))
        figures.save(paths.paths(paths.panels_of(shown)), args.plot)
        document["plot"] = str(args.plot)
        parts.append(f"Wrote {args.plot}, with the paths of the first {len(shown.fitness)} trials.")
    command_line.show(args, document, "\n\n".join(parts))


def _table(heading: str, rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[0] = max(widths[0], 19)
    return "\n".join([heading, *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)])


def _beside(result: "Assessment", others: Mapping[str, "Assessment"]) -> str:
    from kheperad.evolve.scoring.unseen import side_by_side

    return _table("Beside baselines, in the same trials", side_by_side({"this controller": result, **others}))


def _losses(ranked: Sequence["Lesion"], has_success: bool) -> str:
    rows = [["silenced", "fitness", "loss", "95% interval", "success" * has_success]]
    for one in ranked:
        interval = "{:z.3f} to {:z.3f}".format(*one.loss_interval) if one.loss_interval else ""
        success = "" if one.success is None else f"{one.success:.1%}"
        rows.append([f"{one.kind} {one.name}", f"{one.fitness:z.3f}", f"{one.loss:z.3f}", interval, success])
    remark = "" if any(one.kind == "neuron" for one in ranked) else ". Its plugin names no neurons"
    return _table(f"Lesions, the greatest loss first{remark}", rows)


def add_command(parser: command_line.Parser) -> command_line.Parser:
    summary = "score a controller, or a run's champion, on unseen trials: in simulation or on a robot"
    testing = parser.command("test", test, summary)
    command_line.add_source_arguments(testing, what="a run's directory, a controller's file")
    add = testing.add_argument
    add("--experiment", type=Path, metavar="FILE", help="test under this file's conditions")
    add(
        "--trials", type=command_line.positive(int), metavar="N", help="how many trials; default 200, and 10 on a robot"
    )
    add("--socket", metavar="PATH", help="run the trials on this daemon's robot")
    add("--seed", type=command_line.whole_number, default=0, metavar="N", help="chooses the trials; default 0")
    add("--blind", action="store_true", help="hold the camera at a constant grey")
    add("--lesion", action="store_true", help="silence each input and neuron in turn, and rank the losses")
    add(
        "--plot",
        nargs="?",
        type=Path,
        const=Path("paths.svg"),
        metavar="FILE",
        help=f"draw the first {PLOTTED_TRIALS} paths, as SVG, PNG or PDF; default paths.svg",
    )
    return testing

"""The `khepera-evolve` command. Each subcommand imports only what it needs."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from kheperad import evolve
from kheperad.api import registry
from kheperad.api.errors import KheperaError
from kheperad.api.settings import choices
from kheperad.cli.evolving import assessing, elites, transferring
from kheperad.cli.evolving.changes import add_changes, changes_of, experiment_of
from kheperad.host import clock, command_line
from kheperad.host.processes import keep_freed_memory

if TYPE_CHECKING:
    from kheperad.evolve.runs.directory import Summary


def progress_of(args: argparse.Namespace) -> "contextlib.AbstractContextManager[evolve.Progress]":
    if not args.metrics:
        return contextlib.nullcontext(evolve.PrintedProgress())
    from kheperad.evolve.runs.metrics import served_progress

    return served_progress(*command_line.address(args.metrics))


@contextlib.contextmanager
def keeping_results(out: Path) -> Iterator[None]:
    from kheperad.tasks.checked import TaskFailed

    try:
        yield
    except TaskFailed as error:
        if not (out / "run.json").exists():
            raise
        way_on = f"The results so far are in {out}. Mend the task, and begin a new run with --start-from {out}."
        raise KheperaError(f"{error}\n{way_on}") from error


def show_summary(args: argparse.Namespace, summary: "Summary") -> None:
    from kheperad.evolve.runs.progress import duration

    took = "would take" if summary.simulated else "took"
    text = (
        f"Seed {summary.seed}, generation {summary.generations}: mean {summary.mean:.3f}, best {summary.best:.3f}.\n"
        f"{args.out / 'best.bin'} scores {summary.retest:.3f} over {summary.retest_epochs} fresh epochs.\n"
        f"The run {took} {duration(summary.robot_s)} of robot time."
    )
    command_line.show(args, summary, text)


def run(args: argparse.Namespace) -> None:
    experiment = experiment_of(args, on_robots=bool(args.socket))
    with progress_of(args) as progress, keeping_results(args.out):
        summary = evolve.evolve(
            experiment,
            args.out,
            args.seed,
            name=args.experiment.stem if args.experiment else args.preset,
            sockets=args.socket,
            start_from=args.start_from,
            reference=registry.read_source(args.reference, args.preset) if args.reference else None,
            jobs=args.jobs,
            progress=progress,
            began=clock.STARTED,
        )
    show_summary(args, summary)


def resume(args: argparse.Namespace) -> None:
    if (args.out / "transfer.json").exists():
        if args.generations or args.metrics or len(args.socket) > 1:
            raise KheperaError(f"{args.out}: a transfer takes one --socket at most, and no --generations or --metrics.")
        return transferring.go_on(args, None, next(iter(args.socket), None))
    options = {"generations": args.generations, "sockets": args.socket, "jobs": args.jobs, "began": clock.STARTED}
    with progress_of(args) as progress, keeping_results(args.out):
        show_summary(args, evolve.resume(args.out, progress=progress, **options))


def report(args: argparse.Namespace) -> None:
    page = evolve.report(args.out, args.compare)
    command_line.show(args, {"report": str(page)}, f"Wrote {page}, and its figures to {page.parent / 'figures'}.")


def sweep(args: argparse.Namespace) -> None:
    from kheperad.evolve.sweeps.pools import dask_pool, local_pool

    if (args.jobs and args.scheduler) or (args.no_tls and not args.scheduler):
        raise KheperaError("--jobs is for local cores, and --no-tls for --scheduler. Here it would change nothing.")
    local = contextlib.nullcontext(local_pool(args.jobs))
    with dask_pool(args.scheduler, args.no_tls) if args.scheduler else local as pool:
        from kheperad.evolve import idle
        from kheperad.evolve.sweeps import cells as sweeps  # only now, so that workers load theirs meanwhile
        from kheperad.evolve.sweeps import comparison

        cells = sweeps.cells_of(args.preset, grid := choices(args.grid), args.seeds, changes_of(args))
        if not (args.out / "runs").is_dir():  # a sweep that has begun must be able to end
            idle.refuse(changes_of(args) | grid, [idle.in_a_run(cell.experiment) for cell in cells if cell.seed == 1])
        outcomes = sweeps.sweep(cells, args.out, pool, evolve.PrintedProgress().note)
    groups = comparison.compare(outcomes, args.out)
    wrote = f"Wrote {args.out / 'report.html'}, with its data in sweep.csv, generations.csv and pairs.csv."
    command_line.show(args, groups, f"{comparison.as_text(groups)}\n{wrote}")


def table1(args: argparse.Namespace) -> None:
    from kheperad.evolve import idle
    from kheperad.evolve.table1 import as_markdown, published, table1

    changes = changes_of(args)
    idle.refuse(changes, [idle.in_a_run(evolve.load_experiment(preset, changes=changes)) for preset in published()])
    rows = table1(args.seeds, changes, args.jobs)
    command_line.show(
        args,
        rows,
        f"Generation {rows[0].generations}: median (quartiles) over {args.seeds} seeds.\n\n{as_markdown(rows)}",
    )


def add_running(parser: command_line.Parser) -> None:
    parser.add_argument(
        "--generations",
        type=command_line.positive(int),
        metavar="N",
        help="how many generations in all; default: the experiment's",
    )
    parser.add_argument(
        "--jobs", type=command_line.positive(int), metavar="N", help="cores to simulate on; default all"
    )
    parser.add_argument(
        "--socket",
        action="append",
        default=[],
        metavar="PATH",
        help="score on this daemon's robot; repeat it for several robots",
    )
    parser.add_argument("--metrics", metavar="HOST:PORT", help="serve the run's metrics, such as on 127.0.0.1:9748")


def main() -> None:
    keep_freed_memory()
    parser = command_line.Parser(prog="khepera-evolve", description="Evolve controllers in simulation or on robots.")

    running = parser.command("run", run, "evolve a controller: in the simulator, or with --socket on robots")
    running.add_argument(
        "experiment", nargs="?", type=Path, metavar="EXPERIMENT.toml", help="the experiment's file; or use --preset"
    )
    running.add_argument(
        "--preset", metavar="NAME", help="a ready-made experiment, such as proximity-explicit or light"
    )
    running.add_argument("--out", type=Path, required=True, metavar="DIR", help="the directory for the results")
    running.add_argument(
        "--seed",
        type=command_line.whole_number,
        metavar="N",
        help="makes the run repeatable; default: a random one, which is stored",
    )
    running.add_argument(
        "--start-from", type=Path, metavar="DIR", help="begin with that run's last generation, or a file of genomes"
    )
    running.add_argument(
        "--reference", metavar="GENOME", help="score this genome again in each generation, to show drift"
    )
    running.add_argument("--saver", action="store_true", help="end hopeless epochs early, and retry contenders")
    add_running(running)
    add_changes(running)

    resuming = parser.command("resume", resume, "go on with a run or a transfer, or make a run longer")
    resuming.add_argument("out", type=Path, metavar="DIR", help="the run's directory")
    add_running(resuming)

    add_changes(assessing.add_command(parser))

    reporting = parser.command("report", report, "write report.html and figures into a run's directory")
    reporting.add_argument("out", type=Path, metavar="DIR", help="the run's directory")
    reporting.add_argument("compare", nargs="*", type=Path, metavar="OTHER", help="runs to draw beside it")

    elites.add_command(parser)
    transferring.add_commands(parser)

    sweeping = parser.command(
        "sweep", sweep, "simulate many runs, over presets, settings and seeds; repeat it to resume"
    )
    sweeping.add_argument(
        "--preset",
        nargs="+",
        action="extend",
        required=True,
        metavar="NAME",
        help="the presets or experiments' files to run",
    )
    sweeping.add_argument(
        "--grid",
        action="append",
        default=[],
        metavar="KEY=A,B",
        help="try each of these values, as in search.mutation=0.01,0.05",
    )
    sweeping.add_argument(
        "--seeds", type=command_line.positive(int), required=True, metavar="N", help="how many runs of each condition"
    )
    sweeping.add_argument("--out", type=Path, required=True, metavar="DIR", help="the directory for the results")
    sweeping.add_argument(
        "--generations",
        type=command_line.positive(int),
        metavar="N",
        help="how many generations in all; default: the experiment's",
    )
    sweeping.add_argument("--jobs", type=command_line.positive(int), metavar="N", help="local cores; default all")
    sweeping.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, such as tls://HOST:8786")
    sweeping.add_argument(
        "--no-tls",
        action="store_true",
        help="accept a scheduler on another host without TLS; anyone can run code on it",
    )
    add_changes(sweeping)

    table = parser.command("table1", table1, "rerun the paper's Table 1")
    table.add_argument(
        "--seeds",
        type=command_line.positive(int),
        default=20,
        metavar="N",
        help="how many runs of each experiment; default 20",
    )
    table.add_argument("--jobs", type=command_line.positive(int), metavar="N", help="cores to simulate on; default all")
    add_changes(table)
    parser.run()


if __name__ == "__main__":
    main()

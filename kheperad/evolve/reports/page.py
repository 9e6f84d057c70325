"""One self-contained HTML page about a run, and its figures as files."""

import base64
import html
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import asdict

from kheperad.api import Episode, Source, registry
from kheperad.api.errors import KheperaError
from kheperad.api.genome_file import from_text
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.reports import archive_map, figures, paths
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.evolve.runs.progress import duration
from kheperad.evolve.scoring.rollouts import unseen_trials
from kheperad.evolve.scoring.unseen import assess, assessed
from kheperad.evolve.search.archive import Archive
from kheperad.host.files import write_whole
from kheperad.tasks.episode import Fitness

MOST_INDIVIDUALS = 60
TRIALS_EACH = 16
RASTER_CYCLES = 20
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
img { max-width: 100% } table { border-collapse: collapse; margin: 1rem 0 }
 pre { overflow: auto; font-size: 13px }
th, td { padding: .15rem 1.2rem .15rem 0; text-align: left; border-bottom: 1px solid #ddd } p { color: #444 }
"""


class Page:
    """Everything that is put on it is text."""

    def __init__(self, title: str, folder: Path) -> None:
        self._folder = folder
        self._parts = [f'<!doctype html><html lang="en"><meta charset="utf-8"><style>{STYLE}</style>']
        self.add("title", title)
        self.add("h1", title)

    def add(self, tag: str, text: str) -> None:
        self._parts.append(f"<{tag}>{html.escape(text)}</{tag}>")

    def table(self, rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
        cells = [[f"<th>{html.escape(name)}" for name in header]]
        cells += [[f"<td>{html.escape(str(cell))}" for cell in row] for row in rows]
        self._parts.append("<table>" + "".join("<tr>" + "".join(row) for row in cells if row) + "</table>")

    def figure(self, name: str, svg: str, caption: str) -> None:
        self._folder.mkdir(exist_ok=True)
        write_whole(self._folder / f"{name}.svg", svg.encode())
        data = base64.b64encode(svg.encode()).decode()
        self._parts.append(f'<img alt="{name}" src="data:image/svg+xml;base64,{data}">')
        self.add("p", caption)

    def __bytes__(self) -> bytes:
        return "\n".join(self._parts).encode(errors="replace")


def report(out: str | Path, compare: Sequence[str | Path] = (), fitness: Fitness | None = None) -> Path:
    """Works on an unfinished run too. `compare` adds other runs' best fitness to one figure.

    For a run with the user's own function, unseen trials show a fitness only if that is passed as `fitness`.
    """
    directory = RunDirectory(out)
    settings, population = directory.settings(), directory.last_population()
    if fitness:
        settings.refuse_another(fitness, out)
    experiment, summary = directory.experiment(settings), directory.summary()
    can_score = fitness is not None or settings.fitness_function is None
    encoding = experiment.encoding()
    individuals = {
        result.individual: (
            result.fitness,
            Source("an individual", experiment.genome_file(from_text([result.genome], encoding.space)[0])),
        )
        for result in population[:MOST_INDIVIDUALS]
    }
    champion = directory.best() or individuals[population[0].individual][1]
    columns = _columns(directory)
    page = Page(f"{settings.name}, seed {settings.seed}", directory.path / "figures")
    page.table(
        [
            ("Where", "on a robot" if settings.sockets else "in simulation"),
            ("Robot", experiment.robot.driver().title),
            (
                "Generations",
                f"{population[0].generation} of {settings.generations}, {len(population)} individuals each",
            ),
            ("Fitness function", settings.fitness_function or experiment.checked_task().name),
            ("Last generation", f"mean {columns['mean'][-1]:.3f}, best {columns['best'][-1]:.3f}"),
            ("Robot time", duration(summary.robot_s if summary else columns["robot_s"][-1])),
            *([("Retest", f"{summary.retest:.3f} over {summary.retest_epochs} fresh epochs")] if summary else []),
            ("Champion", "best.bin, chosen by retest" if directory.best() else "the last generation's best, so far"),
            ("Made with", f"kheperad {settings.version}"),
        ]
    )
    _fitness(page, columns, {str(other): _columns(RunDirectory(other)) for other in (out, *compare) if compare})
    if (stored := directory.checkpoint()) and (archive := Archive.of(stored.state)):
        is_place = not settings.own_task and not experiment.checked_task().task.defines("descriptor")
        page.add("h2", "The archive")
        drawn = archive_map.archive_map(archive, experiment.arena if is_place else None)
        page.figure("archive", figures.svg(drawn), archive_map.caption(archive))
    _champion(page, champion, experiment, fitness, can_score)
    _behaviours(page, individuals, experiment, fitness, can_score)
    page.add("h2", "Settings")
    page.add("pre", "\n".join(f"{name} = {json.dumps(table)}" for name, table in settings.experiment.items()))
    write_whole(path := directory.path / "report.html", bytes(page))
    return path


def _columns(directory: RunDirectory) -> figures.Columns:
    try:
        table = np.genfromtxt(directory.generations_file, delimiter=",", names=True, ndmin=1, encoding="utf-8-sig")
        columns = {name: table[name] for name in ("generation", "mean", "best", "reference", "robot_s")}
        return columns | {"collisions": table["collisions_per_minute"]}
    except (OSError, ValueError, IndexError) as error:
        raise KheperaError(
            f"{directory.generations_file}: unreadable. `khepera-evolve resume` makes it anew."
        ) from error


def _fitness(page: Page, columns: figures.Columns, runs: dict[str, figures.Columns]) -> None:
    page.add("h2", "Fitness")
    lines = {name: (columns, name) for name in ("best", "mean", "reference") if not np.isnan(columns[name]).all()}
    page.figure("fitness", figures.svg(figures.curves(lines, "Fitness")), "A generation's best is partly luck.")
    if runs:
        best = figures.curves({name: (run, "best") for name, run in runs.items()}, "Best fitness")
        page.figure("comparison", figures.svg(best), "The best of each generation, for several runs.")
    if not np.isnan(columns["collisions"]).all():
        collisions = figures.curves({"population mean": (columns, "collisions")}, "Collisions a minute")
        page.figure("collisions", figures.svg(collisions), "A robot that stays against a wall collides only once.")


def _champion(page: Page, champion: Source, experiment: Experiment, fitness: Fitness | None, can_score: bool) -> None:
    page.add("h2", "The champion, simulated on unseen trials")
    rows = assess(champion, experiment, fitness=fitness).rows()
    if not can_score:
        rows[0] = "fitness", "needs the run's own function. From Python: report(directory, fitness=function)"
    elif "pixels" in experiment.encoding().needs.sensors:
        blinded = assess(champion, experiment, blind=True, fitness=fitness)
        rows.append(("fitness when blinded", f"{blinded.fitness:.3f}"))
    page.table(rows)
    trials = next(unseen_trials(champion, experiment, experiment.checked_task(fitness), 4))
    assert trials.episodes
    panels = [
        (f"fitness {trials.fitness[k]:.2f}" if can_score else "", path) for k, path in enumerate(trials.episodes.each())
    ]
    page.figure(
        "paths", figures.svg(paths.paths(panels)), "The first 4 of 200 trials. Green is the start, red a collision."
    )
    if wiring := registry.draw(champion, experiment.described_robot()):
        page.figure("wiring", wiring, "Its wiring.")
    _raster(page, champion, experiment)


def _raster(page: Page, champion: Source, experiment: Experiment) -> None:
    cycles: list[Any] = []
    (trial,) = unseen_trials(
        champion, experiment, experiment.checked_task(), 1, watch=lambda all_: cycles.append(all_[0].telemetry())
    )
    assert trial.episodes
    first = max(0, min(int(trial.episodes.gap_mm[0].argmin()) - RASTER_CYCLES // 2, len(cycles) - RASTER_CYCLES))
    period_s, spikes = experiment.trial.period_s, defaultdict[str, list[float]](list)
    for cycle, telemetry in enumerate(cycles[first : first + RASTER_CYCLES], first):
        for name, updates in telemetry.get("spikes", {}).items():
            spikes[name] += [(cycle + update / telemetry.get("updates", 1)) * period_s for update in updates]
    if spikes:
        raster = figures.raster(spikes, first * period_s, (first + RASTER_CYCLES) * period_s)
        page.figure("raster", figures.svg(raster), "Its spikes around its closest approach to a wall.")


def _behaviours(
    page: Page,
    individuals: dict[int, tuple[float, Source]],
    experiment: Experiment,
    fitness: Fitness | None,
    can_score: bool,
) -> None:
    kinds = registry.named(experiment.controller["plugin"]).behaviours()
    if kinds is None or experiment.task:  # they are ways to avoid walls, and say nothing of another task
        return
    page.add("h2", "Behaviours in the last generation")
    rows, examples, counts = [], dict[str, Episode](), Counter[str]()
    for individual, (scored, source) in individuals.items():
        trials = next(unseen_trials(source, experiment, experiment.checked_task(fitness), TRIALS_EACH))
        assert trials.episodes
        result = assessed([trials], experiment, experiment.checked_task(fitness))
        if name := kinds.name(trials.episodes, asdict(result)):
            unseen = f"{result.fitness:.3f}" if can_score else "not scored"
            rows.append((individual, f"{scored:.3f}", unseen, f"{result.collisions_per_minute:.2f}", name))
            examples.setdefault(name, trials.episodes.each()[0])
            counts[name] += 1
    found = "".join(f" {name}: {count}." for name, count in counts.most_common())
    page.add(
        "p", f"{len(rows)} of the best {len(individuals)} are good, over {TRIALS_EACH} simulated trials each.{found}"
    )
    if rows:
        page.figure("behaviours", figures.svg(paths.paths(list(examples.items()))), "The fittest of each kind.")
        page.table(rows, ("Individual", "In the run", "Unseen", "Collisions a minute", "Behaviour"))
    page.add("p", kinds.rule)

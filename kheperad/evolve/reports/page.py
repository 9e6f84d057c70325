"""One self-contained HTML page about a run, and its figures as files."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from kheperad.evolve.experiment import Experiment
from kheperad.evolve.reports import archive_map, figures
from kheperad.evolve.reports.champion import Trials, champion_section, generation_section, network_section
from kheperad.evolve.reports.learning import columns_of, learning_section
from kheperad.evolve.reports.repeating import write_recipe
from kheperad.evolve.reports.sections import Picture, Section
from kheperad.evolve.reports.transferred import outcome_of
from kheperad.evolve.runs.directory import RunDirectory, Settings
from kheperad.evolve.runs.progress import duration
from kheperad.evolve.search.archive import Archive
from kheperad.evolve.transferring.directory import TransferDirectory
from kheperad.host.files import write_whole
from kheperad.tasks.episode import Fitness
from kheperad.tasks.loading import OwnTask


def report(
    out: str | Path, compare: Sequence[str | Path] = (), fitness: Fitness | None = None, task: OwnTask | None = None
) -> Path:
    """Write a run's report.html, and return its path.

    Works on an unfinished run too, and on a finished transfer. `compare` adds other runs' best fitness.

    A run that was given `fitness` or `task` from Python needs it again here, to score its champion.
    """
    transfer = outcome_of(TransferDirectory(out))
    directory, others = (transfer.search, transfer.others) if transfer else (RunDirectory(out), [])
    settings, population = directory.settings(), directory.last_population()
    if fitness:
        settings.refuse_another(fitness, out)
    if task:
        settings.refuse_another_task(task, out)
    experiment = directory.experiment(settings)
    trials = Trials(
        experiment, experiment.checked_task(fitness, task), bool(fitness or task or not settings.own_function)
    )
    learning = learning_section(directory, [*others, *map(RunDirectory, compare)])
    is_place = not (settings.own_task and not task) and not trials.task.task.defines("descriptor")
    searching = [learning, _archive_section(directory, experiment, is_place)]
    if settings.own_task and not task:  # even its scenes and inputs may be the task's
        lack = "It can be shown only with the run's own task. From Python: report(directory, task=task)"
        sections = [Section("The champion", [lack]), *searching]
    else:
        champion = transfer.champion if transfer else directory.best() or trials.source(population[0])
        sections = [champion_section(champion, trials), *searching, network_section(champion, trials)]
        sections.append(generation_section(population, trials))
    if transfer:
        sections.insert(0, transfer.section)
    (folder := Path(out, "figures")).mkdir(exist_ok=True)
    for picture in (part for section in sections for part in section.parts if isinstance(part, Picture)):
        write_whole(folder / f"{picture.name}.svg", picture.svg.encode())
    page = _template().render(
        settings=settings,
        title=transfer.title if transfer else f"{settings.name}, seed {settings.seed}",
        facts={} if transfer else _facts(directory, settings, experiment, population[0].generation),
        sections=[section for section in sections if section.parts],
        recipe=write_recipe(directory.path, settings, experiment, trials.task),
        task_file=experiment.task and experiment.task.file,
        task_source=((experiment.task and experiment.task.source()) or b"").decode("utf-8-sig", "replace"),
    )
    write_whole(path := Path(out, "report.html"), page.encode(errors="replace"))
    return path


def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    templates.filters["kind"] = lambda part: type(part).__name__
    return templates.get_template("report.html")


def _facts(directory: RunDirectory, settings: Settings, experiment: Experiment, generation: int) -> dict[str, str]:
    columns, summary, search = columns_of(directory), directory.summary(), experiment.search
    facts = {
        "Where": "on a robot" if settings.sockets else "in simulation",
        "Robot": experiment.robot.driver().title,
        "Controller": str(experiment.controller["plugin"]),
        "Fitness function": settings.own_function or experiment.checked_task().name,
        "Search": f"{search.algorithm}, with {search.population} individuals",
        "Started from": settings.started_from or ("an earlier run" if settings.first_population else ""),
        "Generations": f"{generation} of {settings.generations}",
        "Last generation": f"mean {columns['mean'][-1]:.3f}, best {columns['best'][-1]:.3f}",
        "Robot time": duration(summary.robot_s if summary else columns["robot_s"][-1]),
        "Retest": f"{summary.retest:.3f} over {summary.retest_epochs} fresh epochs" if summary else "",
        "Champion": "best.bin, chosen by retest" if directory.best() else "the last generation's best, so far",
        "Made with": f"kheperad {settings.version}",
    }
    return {name: fact for name, fact in facts.items() if fact}


def _archive_section(directory: RunDirectory, experiment: Experiment, is_place: bool) -> Section:
    section = Section("The archive")
    if (stored := directory.checkpoint()) and (archive := Archive.of(stored.state)):
        drawn = archive_map.archive_map(archive, experiment.arena if is_place else None)
        section.parts.append(Picture("archive", figures.svg(drawn), archive_map.caption(archive)))
    return section

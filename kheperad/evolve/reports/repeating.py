"""The files and the command that repeat a run."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from kheperad.api import KheperaError
from kheperad.api.genome_file import from_text
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.runs.directory import Settings
from kheperad.host.files import write_whole
from kheperad.tasks.checked import CheckedTask


@dataclass(frozen=True)
class Recipe:
    file: Path
    toml: str
    command: str
    """Python, for a run with a function that was passed from there."""


def write_recipe(run: Path, settings: Settings, experiment: Experiment, task: CheckedTask) -> Recipe:
    """Into the run's folder `repeat`. It holds the first generation too, since the run that gave it may change."""
    (folder := run / "repeat").mkdir(exist_ok=True)
    toml = tomlkit.dumps(_without_nulls(experiment.tables()))
    write_whole(file := folder / "experiment.toml", toml.encode())
    files = {}
    if settings.first_population:
        files["start_from"] = folder / "population.txt"
        write_whole(files["start_from"], "".join(f"{genome}\n" for genome in settings.first_population).encode())
    if settings.reference and (genome := _reference(settings.reference, experiment, task)):
        files["reference"] = folder / "reference.bin"
        write_whole(files["reference"], genome)
    named = run if run.name not in ("", "..") else run.resolve()
    call = _python if settings.own_function else _shell
    return Recipe(file, toml, call(file, Path(f"{named}-again"), settings, files))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _reference(text: str, experiment: Experiment, task: CheckedTask) -> bytes | None:
    try:
        return experiment.genome_file(from_text([text], experiment.encoding(task).space)[0], task=task)
    except KheperaError:  # it takes inputs from a task that was not passed
        return None


def _shell(file: Path, out: Path, settings: Settings, files: dict[str, Path]) -> str:
    flags = [("seed", settings.seed), ("out", out), *files.items(), *(("socket", path) for path in settings.sockets)]
    words = [word for name, value in flags for word in (f"--{name.replace('_', '-')}", str(value))]
    return shlex.join(["khepera-evolve", "run", str(file), *words])


def _python(file: Path, out: Path, settings: Settings, files: dict[str, Path]) -> str:
    name = own if (own := settings.own_function or "").isidentifier() else "your_function"
    arguments = [f"load_experiment(file={str(file)!r})", repr(str(out)), f"seed={settings.seed}"]
    arguments += [f"{'task' if settings.own_task else 'fitness'}={name}"]
    arguments += [f"sockets={settings.sockets!r}"] * bool(settings.sockets)
    imports = "from kheperad.evolve import evolve, load_experiment\n"
    if "start_from" in files:
        arguments.append(f"start_from={str(files['start_from'])!r}")
    if "reference" in files:
        arguments.append(f"reference=read_source({str(files['reference'])!r})")
        imports = f"from kheperad.api.registry import read_source\n{imports}"
    return f"{imports}\nevolve({', '.join(arguments)})"

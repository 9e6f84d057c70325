"""Many runs: presets, times a grid of changes, times seeds. Each is stored as it ends, so a sweep resumes."""

import contextlib
import hashlib
import itertools
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from kheperad import __version__
from kheperad.api import Source
from kheperad.api.errors import KheperaError
from kheperad.api.settings import merged, nested
from kheperad.evolve.experiment import Experiment, load_experiment
from kheperad.evolve.runs.directory import RunDirectory, Summary
from kheperad.evolve.runs.run import evolve
from kheperad.evolve.scoring.in_simulation import SimulatedScorer
from kheperad.evolve.scoring.unseen import Assessment, assess
from kheperad.evolve.sweeps.pools import Pool, local_pool
from kheperad.host.files import write_whole
from kheperad.host.processes import keep_freed_memory
from kheperad.tasks.loading import admit

FORMAT = 2
MOST_RUNS = 100_000


class Cell(Struct, frozen=True):
    preset: str
    point: dict[str, Any]
    """Its place in the grid."""
    seed: int
    experiment: Experiment

    @property
    def name(self) -> str:
        tables = self.experiment.tables()
        (tables["task"] or {}).pop("folder", None)
        digest = hashlib.sha256(msgspec.json.encode(tables, order="sorted")).hexdigest()
        return f"{Path(self.preset).stem}-{digest[:10]}-{self.seed}"


class Outcome(Struct, frozen=True):
    format: int
    version: str
    cell: Cell
    summary: Summary
    unseen: Assessment
    generations_csv: str
    champion: bytes
    stem: str = ""
    """Of its files. A cell's name changes when a release adds a setting, and its files keep theirs."""
    archive_files: dict[str, bytes] = {}
    """On their way from a worker. They are stored in a folder that `khepera-evolve elites` opens."""


def run_cell(packed: bytes) -> bytes:
    """Bytes in and out, so that workers need share nothing with the caller but the release."""
    keep_freed_memory()
    cell, task_source = msgspec.json.decode(packed, type=tuple[Cell, bytes | None])
    if task_source is not None:
        admit(task_source)
    with tempfile.TemporaryDirectory() as folder:
        summary = evolve(cell.experiment, folder, cell.seed, name=Path(cell.preset).stem, jobs=1)
        champion, table = RunDirectory(folder).best_file.read_bytes(), RunDirectory(folder).generations_file.read_text()
        names = ("run.json", "search.npz", "archive.csv") if cell.experiment.search.keeps_archive else ()
        files = {name: Path(folder, name).read_bytes() for name in names}
    unseen = assess(Source(cell.name, champion), cell.experiment)
    return msgspec.json.encode(
        Outcome(FORMAT, __version__, cell, summary, unseen, table, champion, archive_files=files)
    )


def cells_of(
    presets: Sequence[str], grid: Mapping[str, Sequence[Any]], seeds: int, changes: Mapping[str, Any]
) -> list[Cell]:
    """Every experiment is checked before any runs. A preset that ends in .toml is an experiment's file."""
    points = list(itertools.islice(itertools.product(dict.fromkeys(presets), *grid.values()), MOST_RUNS + 1))
    if len(points) * seeds > MOST_RUNS:
        raise KheperaError(f"a sweep is limited to {MOST_RUNS:,} runs.")
    cells = []
    for preset, *values in points:
        point, tables = dict(zip(grid, values, strict=True)), dict(changes)
        for key, value in point.items():
            tables = merged(tables, nested(key, value))
        experiment = (
            load_experiment(None, preset, tables) if preset.endswith(".toml") else load_experiment(preset, None, tables)
        )
        SimulatedScorer(experiment, 0, experiment.checked_task())
        cells += [Cell(preset, point, seed, experiment) for seed in range(1, seeds + 1)]
    return list({(cell.preset, cell.name): cell for cell in cells}.values())  # a value given twice is one run


def read_outcome(file: Path) -> Outcome:
    try:
        stored = msgspec.json.decode(data := file.read_bytes(), type=dict[str, Any]).get("format", FORMAT)
        if stored not in range(1, FORMAT + 1):
            raise KheperaError(f"{file}: has format {stored}; this release reads up to {FORMAT}.")
        return msgspec.json.decode(data, type=Outcome)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise KheperaError(f"{file}: damaged: {error}. Delete it, and that run is done again.") from error


def _stored(folder: Path) -> dict[str, Outcome]:
    """By the names of their cells."""
    found = {}
    for file in sorted(folder.glob("*.json")):
        outcome = read_outcome(file)
        found[outcome.cell.name] = msgspec.structs.replace(outcome, generations_csv="", champion=b"", stem=file.stem)
    return found


def _store_archive(run: RunDirectory, files: Mapping[str, bytes]) -> None:
    run.path.mkdir(exist_ok=True)
    run.results_file.touch()
    for file in run.settings_file, run.checkpoint_file, run.archive_file:
        write_whole(file, files[file.name])


def _packed(cell: Cell) -> bytes:
    return msgspec.json.encode((cell, cell.experiment.task.source() if cell.experiment.task else None))


def sweep(
    cells: Sequence[Cell], out: str | Path, pool: Pool | None = None, say: Callable[[str], None] = lambda text: None
) -> list[Outcome]:
    """In the order of `cells`. Curves and champions stay in `out/runs`."""
    directory, folder = RunDirectory(out), Path(out, "runs")
    if not folder.is_dir():
        directory.refuse_if_occupied()
    folder.mkdir(parents=True, exist_ok=True)
    with directory.locked():
        stored = _stored(folder)
        missing = {cell.name: _packed(cell) for cell in cells if cell.name not in stored}
        work = list(missing.values())
        with contextlib.closing((pool or local_pool())(run_cell, work)) as finished:
            for done, packed in enumerate(finished, len(cells) - len(work) + 1):
                outcome = msgspec.json.decode(packed, type=Outcome)
                if outcome.version != __version__:
                    raise KheperaError(f"a worker has kheperad {outcome.version}, and this is {__version__}.")
                write_whole(folder / f"{outcome.cell.name}.bin", outcome.champion)
                if outcome.archive_files:
                    _store_archive(RunDirectory(folder / outcome.cell.name), outcome.archive_files)
                    packed = msgspec.json.encode(msgspec.structs.replace(outcome, archive_files={}))
                write_whole(folder / f"{outcome.cell.name}.json", packed)
                say(f"{done}/{len(cells)}: {outcome.cell.name} scores {outcome.unseen.fitness:.3f}")
        stored = _stored(folder) if work else stored
        return [msgspec.structs.replace(stored[cell.name], cell=cell) for cell in cells]

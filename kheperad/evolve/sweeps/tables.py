"""A sweep's CSV files, each with one observation in a row."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from kheperad.evolve.runs.progress import Generation
from kheperad.evolve.sweeps.cells import Outcome, read_outcome
from kheperad.evolve.sweeps.groups import Group, label_of
from kheperad.evolve.sweeps.pairs import Pair
from kheperad.host.files import UNFINISHED, spreadsheet_text


def generations_of(outcome: Outcome, out: Path) -> Iterator[dict[str, str]]:
    """They are read a run at a time, since all of a sweep's may not fit in memory."""
    return csv.DictReader(io.StringIO(read_outcome(out / "runs" / f"{outcome.stem}.json").generations_csv))


def _cells(values: Iterable[Any]) -> list[Any]:
    return [value if isinstance(value, int | float | None) else spreadsheet_text(str(value)) for value in values]


def _write(path: Path, columns: Iterable[str], rows: Iterable[Sequence[Any]]) -> None:
    with (part := path.with_name(path.name + UNFINISHED)).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(_cells(columns))
        table.writerows(rows)
    part.replace(path)


def _which(outcome: Outcome) -> dict[str, Any]:
    return {"preset": outcome.cell.preset, **outcome.cell.point, "seed": outcome.cell.seed}


def _run(outcome: Outcome, function: str) -> dict[str, Any]:
    summary, unseen, row = outcome.summary, outcome.unseen, _which(outcome)
    row |= {name: getattr(summary, name) for name in ("generations", "mean", "best", "retest", "robot_s")}
    row |= {
        f"unseen_{name}": round(getattr(unseen, name), 6) for name in ("fitness", "collisions_per_minute", "time_stuck")
    }
    return row | {"champion": f"runs/{outcome.stem}.bin", "function": function, "unseen_success": unseen.success}


def _generations(outcomes: Sequence[Outcome], functions: Mapping[str, str], out: Path) -> Iterator[list[Any]]:
    for outcome in outcomes:
        which = _cells([*_which(outcome).values(), functions[label_of(outcome.cell)]])
        for row in generations_of(outcome, out):
            yield [*which, *map(row.get, Generation.__struct_fields__)]


def write_tables(outcomes: Sequence[Outcome], groups: Sequence[Group], pairs: Sequence[Pair], out: Path) -> None:
    functions = {group.label: group.function for group in groups}
    runs = [_run(outcome, functions[label_of(outcome.cell)]) for outcome in outcomes]
    _write(out / "sweep.csv", runs[0], (_cells(run.values()) for run in runs))
    columns = *_which(outcomes[0]), "function", *Generation.__struct_fields__
    _write(out / "generations.csv", columns, _generations(outcomes, functions, out))
    _write(out / "pairs.csv", Pair.__struct_fields__, (_cells(astuple(pair)) for pair in pairs))

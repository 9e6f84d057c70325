"""search.npz: where a search stands after a whole generation, as plain arrays.

It lets a run go on without being replayed, so the journal need not hold every genome, and another version of the
search's library need not propose the same ones.
"""

import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from kheperad.api.errors import KheperaError
from kheperad.evolve.runs.progress import Generation
from kheperad.evolve.scoring.rounds import Result
from kheperad.evolve.search.optimiser import State
from kheperad.host.files import write_whole

FORMAT = 1


class Standing(Struct, frozen=True):
    """What a run knows after a generation, besides its optimiser's state."""

    last: Generation
    population: list[Result]
    winners: list[str]
    """Of the last generations, the latest first."""
    finalists: list[str]
    """If the run were to end here."""
    robot_s: float
    journal_lines: int


class _Header(Struct, frozen=True):
    format: int
    check: int
    """Of the run's settings."""


@dataclass(frozen=True)
class Checkpoint:
    standing: Standing
    table: bytes
    """generations.csv so far."""
    state: State

    def write(self, path: Path, check: int) -> None:
        texts = {"header": msgspec.json.encode(_Header(FORMAT, check)), "standing": msgspec.json.encode(self.standing)}
        arrays: dict[str, Any] = {name: np.frombuffer(text, np.uint8) for name, text in texts.items()}
        arrays |= {"table": np.frombuffer(self.table, np.uint8), **self.state}
        np.savez(file := io.BytesIO(), **arrays)
        write_whole(path, file.getvalue(), durable=True)


def read_checkpoint(path: Path, check: int) -> Checkpoint | None:
    if not path.exists():
        return None
    way_on = (
        "Nothing was overwritten. Restore it from a backup, or delete it, and `resume` simulates again what it held."
    )
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            state = dict(stored)
        header = msgspec.json.decode(state.pop("header").tobytes(), type=_Header)
        if header.format != FORMAT:
            raise KheperaError(f"{path}: has format {header.format}; this release reads up to {FORMAT}.")
        if header.check != check:
            raise KheperaError(f"{path}: is of another run, or the settings in run.json were changed. {way_on}")
        standing = msgspec.json.decode(state.pop("standing").tobytes(), type=Standing)
        return Checkpoint(standing, state.pop("table").tobytes(), state)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, ValueError, RuntimeError) as error:
        raise KheperaError(f"{path}: damaged: {error}. {way_on}") from error

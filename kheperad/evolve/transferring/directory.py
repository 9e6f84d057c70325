"""A transfer's directory. Each stage leaves its files there, and is skipped once it has."""

import zlib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from kheperad.api import KheperaError, Source
from kheperad.api.settings import convert, read_bytes
from kheperad.evolve.experiment import Experiment
from kheperad.evolve.runs.directory import RunDirectory
from kheperad.host.files import UNFINISHED, write_whole

FORMAT = 1


class Settings(Struct, frozen=True):
    """transfer.json"""

    format: int
    name: str
    seed: int
    minutes: float
    searches: int
    socket: str
    experiment: dict[str, Any]
    """As the user gave it, before the fit."""
    changes: dict[str, Any]
    """To its `physics` and `variation`, which win over the fit."""
    measured: dict[str, Any] | None
    """The `[physics]` of an earlier fit, in place of a new one."""

    @property
    def check(self) -> int:
        return zlib.crc32(
            msgspec.json.encode([self.seed, self.minutes, self.searches, self.experiment, self.changes], order="sorted")
        )


class TransferDirectory:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.settings_file = self.path / "transfer.json"
        self.recording, self.physics_file = self.path / "physics.mcap", self.path / "physics.toml"
        self.results_file, self.best_file = self.path / "results.jsonl", self.path / "best.bin"
        self.summary_file = self.path / "summary.json"

    def settings(self) -> Settings | None:
        """None if nothing is here yet."""
        if not self.settings_file.exists():
            files = self.path.iterdir() if self.path.is_dir() else filter(Path.exists, [self.path])
            if any(file.name != f"transfer.json{UNFINISHED}" for file in files):
                raise KheperaError(f"{self.path}: exists, and is neither empty nor a transfer. Choose another.")
            return None
        try:
            stored = msgspec.json.decode(read_bytes(self.settings_file), type=dict[str, Any])
            if stored.get("format") != FORMAT:
                raise KheperaError(f"{self.path}: has format {stored.get('format')}; this release reads {FORMAT}.")
            return msgspec.convert(stored, Settings)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise KheperaError(f"{self.settings_file}: damaged: {error}. Nothing was overwritten.") from error

    def experiment(self, settings: Settings) -> Experiment:
        """A task in the user's file is refused if it has changed."""
        experiment = convert(settings.experiment, Experiment, str(self.settings_file))
        if task := experiment.task:
            return msgspec.structs.replace(experiment, task=task.found_in([Path(task.folder or ""), Path.cwd()]))
        return experiment

    def search(self, number: int) -> RunDirectory:
        return RunDirectory(self.path / f"search-{number}")

    def best(self) -> Source:
        if not self.summary_file.exists():
            raise KheperaError(
                f"{self.path}: this transfer has no champion yet. `khepera-evolve resume` goes on with it."
            )
        return Source(str(self.best_file), read_bytes(self.best_file))

    def store(self, file: Path, value: Struct) -> None:
        write_whole(file, msgspec.json.format(msgspec.json.encode(value)) + b"\n", durable=True)

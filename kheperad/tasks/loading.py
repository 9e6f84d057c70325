"""The `[task]` table: an installed task by its name, or a function or class in the user's own file."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from kheperad.api import KheperaError, Task, installed, unknown
from kheperad.api.errors import blaming, located
from kheperad.api.settings import read_bytes
from kheperad.tasks.checked import CheckedTask
from kheperad.tasks.functions import OfAnEpisode

OwnTask = Task | type[Task] | Callable[..., Any]

_modules: dict[tuple[str, Path | None], ModuleType] = {}
_sources: dict[str, bytes] = {}
"""The users' files that this process has been given, by their hash. Only these are ever run."""


class TaskTable(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What the controller should achieve. Without this table, the fitness is the paper's."""

    name: str
    """The name of an installed task, or `FILE.py:NAME` for a function or class in a file."""
    options: dict[str, Any] = {}
    """Keyword arguments for the task's class or function."""
    folder: str | None = None
    """That the file's path begins at."""
    sha256: str | None = None
    """Of the file. With it, a file that has changed is refused."""

    def __post_init__(self) -> None:
        file, colon, name = self.name.rpartition(":")
        if (colon or self.name.endswith(".py")) and not (file.endswith(".py") and name.isidentifier()):
            raise ValueError('a task in a file is named as in name = "goal.py:fitness"')

    @property
    def file(self) -> Path | None:
        return Path(self.folder or "", self.name.rpartition(":")[0]) if ":" in self.name else None

    def read(self, folder: Path | None = None) -> "TaskTable":
        """Reads its file, because a user named it. `folder` is where to look, unless the table says."""
        table = replace(self, folder=self.folder or str((folder or Path()).absolute())) if self.file else self
        if table.file is None:
            return table
        source = read_bytes(table.file)
        if self.sha256 not in (None, _digest(source)):
            raise KheperaError(
                f"{table.file}: is not the task that these results are of: it has changed. Restore it, or begin a "
                "new run with --start-from."
            )
        return replace(table, sha256=admit(source))

    def found_in(self, folders: Sequence[Path]) -> "TaskTable":
        """Reads its file in the first of these folders that has it unchanged."""
        if self.file is None:
            return self
        tables, refusals = [replace(self, folder=str(folder)) for folder in folders], []
        for table in tables:
            if table.file and table.file.is_file():
                try:
                    return table.read()
                except KheperaError as error:
                    refusals.append(error)
        raise next(iter(refusals), None) or KheperaError(
            f"{tables[0].file}: this run's task is not there. Restore it, or run this command in its folder."
        )

    def source(self) -> bytes | None:
        """For another process to `admit`."""
        return _sources.get(self.sha256 or "")

    def task(self) -> CheckedTask:
        if self.file is None:
            return checked(installed.load("task", self.name.lower()), self.options, self.name.lower())
        module, name = self._module(), self.name.rpartition(":")[2]
        if not callable(getattr(module, name, None)):
            own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
            raise KheperaError(f"{self.file}: {unknown('function or class', name, own)}")
        return checked(getattr(module, name), self.options, self.name)

    def _module(self) -> ModuleType:
        if self.sha256 not in _sources:
            raise KheperaError(
                f"its task is {self.name}, and a genome never has a file run. Pass the run's directory in its "
                "place, or --experiment with the experiment's file."
            )
        if (key := (self.sha256, self.file)) not in _modules:
            module = ModuleType(f"kheperad_task_{self.sha256[:12]}")
            module.__file__, sys.modules[module.__name__] = str(self.file), module
            try:
                exec(compile(_sources[self.sha256], module.__file__, "exec"), vars(module))
            except SyntaxError as error:
                place = f"{error.filename or self.file}, line {error.lineno or 1}"
                raise KheperaError(f"{place}: {error.msg}. A task is Python, saved as UTF-8.") from error
            except (Exception, SystemExit) as error:
                raise located(error, module.__file__) from error
            _modules[key] = module
        return _modules[key]


def _digest(source: bytes) -> str:
    """Line ends and a BOM make no difference."""
    return hashlib.sha256(b"\n".join(source.removeprefix(b"\xef\xbb\xbf").splitlines())).hexdigest()


def admit(source: bytes) -> str:
    """Returns its hash."""
    _sources.setdefault(digest := _digest(source), source)
    return digest


def checked(task: OwnTask, options: Mapping[str, Any] | None = None, name: str | None = None) -> CheckedTask:
    """A function's file may also have the functions `success` and `descriptor`."""
    name, options = name or str(getattr(task, "__name__", type(task).__name__)), options or {}
    if isinstance(task, Task):
        return CheckedTask(task, name)
    try:
        inspect.signature(task).bind(*(() if inspect.isclass(task) else ("an episode",)), **options)
    except TypeError as error:
        takes = "its options" if inspect.isclass(task) else "one episode, and its options"
        raise KheperaError(f"the task {name} must take {takes}: {error}.") from error
    if not inspect.isclass(task):
        beside = getattr(inspect.unwrap(task), "__globals__", {})
        others = {key: beside[key] for key in ("success", "descriptor") if inspect.isfunction(beside.get(key))}
        return CheckedTask(OfAnEpisode({"fitness": task, **others}, options), name)
    if not issubclass(task, Task):
        raise KheperaError(f"the task {name} must be a function, or a subclass of kheperad.api.Task.")
    with blaming():
        return CheckedTask(task(**options), name)

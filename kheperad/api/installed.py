"""Finds extensions by entry point. The built-in ones are found in the same way."""

import functools
from typing import Any, Literal

from kheperad.api.errors import KheperaError, unknown

Seam = Literal["plugin", "task", "sensor", "robot"]


@functools.cache
def _entries() -> dict[str, dict[str, Any]]:
    from importlib.metadata import entry_points  # slow to import, and most commands never get here

    found: dict[str, dict[str, Any]] = {}
    everything = entry_points()
    for seam in Seam.__args__:  # type: ignore[attr-defined]
        found[seam] = {entry.name: entry for entry in everything.select(group=f"kheperad.{seam}s")}
    return found


def names(seam: Seam) -> list[str]:
    return sorted(_entries()[seam])


@functools.cache
def load(seam: Seam, name: str) -> Any:
    if name not in _entries()[seam]:
        raise KheperaError(unknown(seam, name, names(seam)))
    try:
        return _entries()[seam][name].load()
    except Exception as error:
        raise KheperaError(f"{seam} {name!r} cannot be loaded: {error!r}") from error


@functools.cache
def instance(seam: Seam, name: str) -> Any:
    kind = load(seam, name)
    try:
        return kind()
    except Exception as error:
        raise KheperaError(f"{seam} {name!r} cannot be loaded: {error!r}") from error

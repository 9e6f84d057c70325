"""Finds plugins by entry point, and the one that a file belongs to."""

import functools
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kheperad.api import Controller, Plugin, Robot, Source
from kheperad.api.errors import KheperaError, unknown
from kheperad.api.settings import read_bytes


@functools.cache
def plugins() -> dict[str, Plugin]:
    from importlib.metadata import entry_points  # slow to import, and most commands never get here

    found = {}
    for entry in sorted(entry_points(group="kheperad.plugins"), key=lambda entry: entry.name):
        try:
            found[entry.name] = entry.load()()
        except Exception as error:  # one broken package must not take the other plugins with it
            warnings.warn(f"plugin {entry.name!r} cannot be loaded: {error!r}", stacklevel=1)
    return found


def named(name: str) -> Plugin:
    if name not in plugins():
        raise KheperaError(unknown("plugin", name, plugins()))
    return plugins()[name]


def presets() -> dict[str, Mapping[str, Any]]:
    return {name: tables for plugin in plugins().values() for name, tables in plugin.presets.items()}


def owner(source: Source) -> str:
    """The name of the plugin that builds `source`."""
    if source.data is None:
        if source.name not in plugins():
            raise KheperaError(f"{source.name}: no such file, and {unknown('plugin', source.name, plugins())}")
        return source.name
    claims = [name for name, plugin in plugins().items() if plugin.recognises(source.data)]
    if len(claims) > 1:
        raise KheperaError(f"{source.name}: ambiguous: the plugins {' and '.join(claims)} both recognise it.")
    if not claims:
        cause = "no plugin recognises its content" if source.data.strip() else "the file is empty"
        hint = "Text files must be saved as UTF-8."
        raise KheperaError(f"{source.name}: {cause}. Installed plugins: {', '.join(plugins())}. {hint}")
    return claims[0]


def build(source: Source, robot: Robot, seed: int) -> Controller:
    return named(owner(source)).build(source, robot, seed)


def read_source(
    file_or_name: str | Path,
    preset: str | None = None,
    options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Source:
    """Read a controller's file. A bare word that names no file is taken as a plugin's name."""
    path = Path(file_or_name)
    is_name = str(file_or_name).replace("-", "_").isidentifier() and not path.is_file()
    name = os.fsencode(file_or_name).decode(errors="replace")  # it travels as JSON
    return Source(name, None if is_name else read_bytes(path), preset, dict(options or {}), force)

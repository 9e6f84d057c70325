"""From what a user named to a controller: a genome file, a plugin's own file, or a plugin's name."""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from kheperad.api import genome_file, installed
from kheperad.api.controller import Controller, Plugin, Source
from kheperad.api.errors import KheperaError, unknown
from kheperad.api.genome import Encoding, Genome
from kheperad.api.genome_file import GenomeFile
from kheperad.api.robot import Robot
from kheperad.api.settings import read_bytes


@functools.cache
def plugins() -> dict[str, Plugin]:
    found = {}
    for name in installed.names("plugin"):
        try:
            found[name] = installed.instance("plugin", name)
        except KheperaError as error:  # one broken package must not take the other plugins with it
            warnings.warn(str(error), stacklevel=1)
    return found


def named(name: str) -> Plugin:
    if name not in plugins():
        raise KheperaError(unknown("plugin", name, plugins()))
    return plugins()[name]


@functools.cache
def presets() -> dict[str, Mapping[str, Any]]:
    owners: list[Any] = list(plugins().values())
    for name in installed.names("task"):
        try:
            owners.append(installed.load("task", name))
        except KheperaError as error:
            warnings.warn(str(error), stacklevel=1)
    return {name: tables for each in owners for name, tables in getattr(each, "presets", {}).items()}


def owner(source: Source) -> str:
    """The name of the plugin that builds `source`."""
    if source.data is None:
        if source.name not in plugins():
            raise KheperaError(f"{source.name}: no such file, and {unknown('plugin', source.name, plugins())}")
        return source.name
    if genome_file.recognises(source.data):
        return genome_file.read(source).plugin
    claims = [name for name, plugin in plugins().items() if plugin.recognises(source.data)]
    if not claims and genome_file.might_own(source.data):
        return genome_file.read(source).plugin  # which says what is wrong with it
    claims = claims or [name for name, plugin in plugins().items() if plugin.might_own(source.data)]
    if len(claims) > 1:
        raise KheperaError(f"{source.name}: ambiguous: the plugins {' and '.join(claims)} both recognise it.")
    if not claims:
        cause = "no plugin recognises its content" if source.data.strip() else "the file is empty"
        hint = "Text files must be saved as UTF-8."
        raise KheperaError(f"{source.name}: {cause}. Installed plugins: {', '.join(plugins())}. {hint}")
    return claims[0]


def stored_genome(source: Source) -> GenomeFile | None:
    """None if `source` is no genome."""
    if source.data is None:
        return None
    data = source.data if genome_file.recognises(source.data) else named(owner(source)).as_genome(source)
    return genome_file.read(replace(source, data=data)) if data else None


@contextlib.contextmanager
def _about(source: Source) -> Iterator[None]:
    try:
        yield
    except KheperaError as error:
        raise KheperaError(f"{source.name}: {error}") from error


@dataclass(frozen=True)
class Evolved:
    """A genome file, made ready for one robot."""

    file: GenomeFile
    encoding: Encoding
    genome: Genome


def evolved(source: Source, robot: Robot) -> Evolved | None:
    """None if `source` is no genome."""
    if (file := stored_genome(source)) is None:
        return None
    with _about(source):
        if source.options:
            raise KheperaError("a genome takes no options.")
        if not source.force:
            file.check_fit(robot)
        encoding = named(file.plugin).encoding(file.network, replace(robot, task_inputs=file.task_inputs))
        return Evolved(file, encoding, file.genome(encoding.space))


def build(source: Source, robot: Robot, seed: int) -> Controller:
    if found := evolved(source, robot):
        from kheperad.api.blocks import controller_of

        return controller_of(found.encoding, found.genome, seed)
    return named(owner(source)).build(source, robot, seed)


def experiment(source: Source) -> Mapping[str, Any]:
    """The tables of an experiment file that say where this controller belongs."""
    return file.experiment if (file := stored_genome(source)) else named(owner(source)).experiment(source)


def remarks(source: Source) -> list[str]:
    """What a user should hear about a file that loads all the same."""
    return [] if stored_genome(source) else named(owner(source)).warnings(source)


def draw(source: Source, robot: Robot) -> str | None:
    found = evolved(source, robot)
    return found.encoding.draw(found.genome) if found else named(owner(source)).draw(source)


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

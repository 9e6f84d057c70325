"""What `kheperactl genome show` says of a controller's file."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from kheperad.api import Source, registry
from kheperad.api.errors import blaming
from kheperad.api.robot import PERIOD_S
from kheperad.robots.hardware import Hardware


def shown(source: Source) -> dict[str, Any]:
    """`weights` has named arrays, and `description` is for people."""
    name, file = registry.owner(source), registry.stored_genome(source)
    with blaming():
        if file is None:
            plugin = registry.named(name)
            return {"plugin": name, "weights": _lists(plugin.weights(source)), "description": plugin.describe(source)}
        robot = Hardware(file.model or "khepera").described(PERIOD_S)
        found = registry.evolved(source, replace(robot, camera=file.optics))
        assert found
        weights, words = _lists(found.encoding.weights(found.genome)), found.encoding.describe(found.genome)
    origin = {key: value for key, value in file.origin.items() if key != "experiment"}
    lines = [f"Camera: {file.optics}"] * bool(file.optics)
    lines += [f"{key.capitalize()}: {value}" for key, value in origin.items()]
    if words is None:
        settings = ", ".join(f"{key} = {value}" for key, value in {"plugin": name, **file.network}.items())
        words = "\n\n".join([settings, *(_table(title, array) for title, array in weights.items())])
    return {
        "plugin": name,
        "parameters": file.network,
        "origin": origin,
        "genome": found.genome.tolist(),
        "weights": weights,
        "description": "\n".join([*lines, words]),
    }


def _lists(arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name: array.tolist() if hasattr(array, "tolist") else array for name, array in arrays.items()}


def _table(title: str, array: Any) -> str:
    cells = array if isinstance(array, list) else [array]
    rows = cells if cells and isinstance(cells[0], list) else [cells]
    lines = (" ".join(f"{cell:7.3f}" if isinstance(cell, float) else f"{cell!s:>7}" for cell in row) for row in rows)
    return "\n".join([f"{title}:", *lines])

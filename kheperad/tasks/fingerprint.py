"""Tells functions apart: by what numba would build into them, or by the values that they give."""

import enum
import hashlib
import inspect
import math
import random
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from kheperad.api import Task
from kheperad.tasks.episode import Fitness
from kheperad.tasks.functions import OfAnEpisode

_LIBRARIES = sys.stdlib_module_names | {"numpy", "numba", "llvmlite"}
"""Their functions are known by name."""
PROBES = 8192
VARIES = "varies"


def of_code(function: Any) -> str:
    """Covers its code, and the globals, closure and functions that it reaches. numba takes all these as constant."""
    return hashlib.sha256("\0".join(_parts(function, (), set())).encode(errors="replace")).hexdigest()


def of_task(task: Task) -> str:
    """Covers its functions or methods as `of_code` does, and its attributes."""
    own = dict[str, Any](task.functions) if isinstance(task, OfAnEpisode) else {}
    for holder in () if own else (*reversed(type(task).__mro__), task):
        if holder not in Task.__mro__:
            own |= {name: value for name, value in vars(holder).items() if not name.startswith("__")}
    return of_code(_frozen(own))[:16]


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return tuple((key, _frozen(item)) for key, item in value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _parts(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[str]:
    """`names` are those that the code at hand uses, so the only ones that it can take from a module."""
    yield type(value).__name__
    if isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | enum.Enum | range | slice):
        yield repr(value)
    elif isinstance(value, frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, type):
        yield f"{value.__qualname__}{getattr(value, '_fields', '')}{getattr(value, '__members__', '')}"
    elif isinstance(value, FunctionType) and str(value.__module__).partition(".")[0] not in _LIBRARIES:
        if value not in seen:
            seen.add(value)
            yield from _function_parts(value, seen)
        yield value.__qualname__
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()}{value.co_names}{value.co_varnames}"
        yield from _parts(value.co_consts, (), seen)
    elif isinstance(value, tuple):
        yield f"{len(value)}{getattr(value, '_fields', '')}"
        for item in value:
            yield from _parts(item, names, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in _LIBRARIES and (value, names) not in seen:
            seen.add((value, names))
            yield from _parts(tuple(map(vars(value).get, names)), names, seen)
    elif wrapped := inspect.getattr_static(value, "__wrapped__", None):  # as by numba's decorators
        yield from _parts(wrapped, names, seen)
    else:
        yield str(getattr(value, "__name__", ""))


def _function_parts(function: FunctionType, seen: set[object]) -> Iterator[str]:
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    names = tuple(name for code in codes for name in code.co_names)
    used = tuple(map(function.__globals__.get, names))
    closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
    return _parts((function.__code__, function.__defaults__, used, closure), names, seen)


def probed(fitness: Fitness) -> list[float]:
    """At every infrared level, with speeds on and off the tenths. Stored runs depend on these points."""
    draw, values = random.Random(0).random, []
    for index in range(PROBES):
        left, right = (round(2 * draw() - 1, 1 if index // 1024 % 2 else 6) for _ in range(2))
        try:
            with np.errstate(all="ignore"):
                values.append(float(fitness(left, right, index % 1024 / 1023)))
        except (ArithmeticError, ValueError, LookupError, TypeError):
            values.append(math.nan)
    return values


def of_values(fitness: Fitness) -> str:
    """The same after a change of name, comments or Python. Functions that draw on chance all have one."""
    first, second = (" ".join(f"{value + 0.0:.8g}" for value in probed(fitness)) for _ in range(2))
    return hashlib.sha256(first.encode()).hexdigest()[:16] if first == second else VARIES

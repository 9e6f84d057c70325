"""Compiles a `step` that is written for one robot.

If it only computes, and never branches on a value, its arrays are swapped for rows of lanes, and it steps 16
robots at once. Any other is called for one robot after another.
"""

import contextlib
import math
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, make_attribute_wrapper, models, overload, register_jitable, register_model
from numpy.typing import NDArray

from kheperad import lanes
from kheperad.api.blocks import Array, Batch, StepController, blocks
from kheperad.api.controller import Controller
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Encoding, Genomes
from kheperad.lanes import LANES, floats, load, store
from kheperad.sim.kernels.compiling import STEP, kernel, note
from kheperad.sim.kernels.vectors import BLOCK, FLOATS, MASK, OPTIONS
from kheperad.tasks import fingerprint


class _Rows(types.Type):  # type: ignore[misc]
    """A block that is indexed like one robot's array."""


_ROWS = _Rows("Rows")
register_model(_Rows)(lambda manager, kind: models.StructModel(manager, kind, [("block", BLOCK)]))
make_attribute_wrapper(_Rows, "block", "_block")


def _wrap(typing: Any, block: Any) -> Any:
    return _ROWS(BLOCK), lambda context, builder, signature, args: context.make_tuple(builder, _ROWS, args)


_rows = intrinsic(_wrap)


def _length(rows: Any) -> Any:
    return (lambda rows: len(rows._block)) if rows == _ROWS else None


def _get(rows: Any, at: Any) -> Any:
    if rows == _ROWS and isinstance(at, types.Integer):
        return lambda rows, at: load(rows._block, at + len(rows) if at < 0 else at)
    return (lambda rows, at: _rows(rows._block[at])) if rows == _ROWS and at == types.slice2_type else None


def _set(rows: Any, at: Any, value: Any) -> Any:
    if rows == _ROWS and isinstance(at, types.Integer):
        return lambda rows, at, value: store(rows._block, at + len(rows) if at < 0 else at, floats(value))
    return None


def _teach(function: Any, rule: Callable[..., Any]) -> None:
    overload(function, jit_options={"forceinline": True, **OPTIONS}, strict=False)(rule)


def _teach_unary(functions: list[Any], in_lanes: Callable[[Any], Any]) -> None:
    for function in functions:
        _teach(function, lambda x: (lambda x: in_lanes(x)) if x == FLOATS else None)


_teach(len, _length)
_teach(operator.getitem, _get)
_teach(operator.setitem, _set)
_teach(min, lambda a, b: (lambda a, b: lanes.minimum(b, a)) if FLOATS in (a, b) else None)
_teach(max, lambda a, b: (lambda a, b: lanes.maximum(b, a)) if FLOATS in (a, b) else None)
_teach(np.where, lambda mask, yes, no: (lambda mask, yes, no: lanes.where(mask, yes, no)) if mask == MASK else None)
_teach_unary([math.tanh, np.tanh], lanes.tanh)
_teach_unary([math.exp, np.exp], lanes.exp)
_teach_unary([math.sqrt, np.sqrt], lanes.sqrt)


def _all_at_once(step: Callable[..., Any]) -> Callable[..., None]:
    def in_lanes(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
        genes = int(constants[0])
        left, right = step(_rows(state[:genes]), _rows(state[genes:]), _rows(inputs), constants[1:])
        store(wheels, 0, floats(left))
        store(wheels, 1, floats(right))

    return in_lanes


def _one_by_one(step: Any) -> Callable[..., None]:
    """A branch that no rehearsal took may index beyond an array, so `step` has to check."""
    code = step.py_func.__code__
    failed = (
        f"{code.co_filename}, line {code.co_firstlineno}: `{code.co_name}` raised an error, such as for an index "
        "beyond an array. Run it on a virtual robot to see where."
    )

    def in_turn(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
        genes, raised = int(constants[0]), False
        for lane in range(LANES):
            genome, own, given = state[:genes, lane].copy(), state[genes:, lane].copy(), inputs[:, lane].copy()
            try:
                wheels[0, lane], wheels[1, lane] = step(genome, own, given, constants[1:].copy())
            except Exception:
                raised = True  # numba cannot raise in here
            for row in range(len(own)):
                state[genes + row, lane] = own[row]
        if raised:
            raise KheperaError(failed)

    return in_turn


def _copy(step: Any, digest: str) -> Callable[..., Any]:
    """numba takes a function's globals as they were when it first saw it, and finds machine code by name."""
    copy = FunctionType(step.__code__, step.__globals__, step.__name__, step.__defaults__, step.__closure__)
    copy.__qualname__ = f"{step.__name__}_{digest[:16]}"
    return copy


def _compile(step: Any, digest: str) -> Any:
    file, line = step.__code__.co_filename, step.__code__.co_firstlineno
    if "random" in step.__code__.co_names:
        raise KheperaError(
            f"{file}, line {line}: `{step.__name__}` has no seed, so a run that draws random numbers in it could not "
            "be repeated. Give the encoding a plain `controller` instead."
        )
    branches = note(f"{digest[:24]}.not-in-lanes")  # finding that out takes as long as compiling
    if not branches.exists():
        try:
            inlined = register_jitable(forceinline=True, **OPTIONS)(_copy(step, digest))
            return kernel(STEP)(_all_at_once(inlined))
        except Exception:  # numba has many ways to say that it cannot
            with contextlib.suppress(OSError):
                branches.touch()
    try:
        alone = numba.njit(boundscheck=True, error_model="numpy")(_copy(step, digest))
        with contextlib.suppress(Exception):
            return kernel(STEP, allocates=True)(_one_by_one(alone))
        alone.compile((types.float32[::1],) * 4)  # for an error that is about the user's own lines
        raise TypeError("It must return two numbers.")
    except Exception as error:
        if (place := getattr(error, "loc", None)) and place.filename == file:
            line = place.line
        raise KheperaError(
            f"{file}, line {line}: numba cannot compile `{step.__name__}`. Simplify it, or give the encoding a plain "
            f"`controller` instead.\n{error}"
        ) from error


_COMPILED: dict[str, Any] = {}


def compiled(step: Callable[..., Any]) -> Any:
    """Once for each code, and each value of the globals that it reads."""
    step = getattr(step, "py_func", step)  # it may be marked with numba.njit already
    if (digest := fingerprint.of_code(step)) not in _COMPILED:
        _COMPILED[digest] = _compile(step, digest)
    return _COMPILED[digest]


def _compiled_for(encoding: Encoding) -> Any:
    """Kept with the encoding, since a fingerprint for each generation would slow the smallest ones."""
    assert encoding.step
    if "_compiled_step" not in vars(encoding):
        vars(encoding)["_compiled_step"] = compiled(encoding.step)
    return vars(encoding)["_compiled_step"]


def batch_of(encoding: Encoding, genomes: Genomes, seeds: NDArray[np.uint32]) -> Batch | None:
    """None if the encoding has no compiled form."""
    if not encoding.step:
        return encoding.batch(genomes, seeds)
    rows = np.vstack([genomes.T, np.zeros((encoding.state_size, len(genomes)))], dtype=np.float32)
    constants = np.array([genomes.shape[1], *encoding.constants], np.float32)
    return Batch(_compiled_for(encoding), constants, blocks(rows, repeats=len(seeds) // len(genomes)))


def batch_of_controller(controller: Controller, seeds: NDArray[np.uint32]) -> Batch | None:
    if isinstance(controller, StepController):
        return batch_of(controller.encoding, controller.genome[None], seeds)
    return controller.batch(seeds)

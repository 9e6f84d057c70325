"""Compiles a `step` that is written for one robot.

If it only computes, and never branches on a value, its arrays are swapped for rows of lanes, and it steps 16
robots at once. Any other is called for one robot after another.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError
from numba.extending import intrinsic, make_attribute_wrapper, models, overload, register_jitable, register_model
from numpy.typing import NDArray

from kheperad import lanes
from kheperad.api.blocks import Array, Batch, StepController, blocks
from kheperad.api.controller import Controller
from kheperad.api.errors import KheperaError
from kheperad.api.genome import Encoding, Genomes
from kheperad.lanes import LANES, floats, load, store
from kheperad.sim.kernels.compiling import STEP, kernel
from kheperad.sim.kernels.vectors import BLOCK, FLOATS, OPTIONS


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


def _one_by_one(step: Callable[..., Any]) -> Callable[..., None]:
    def in_turn(constants: Array, state: Array, inputs: Array, wheels: Array) -> None:
        genes = int(constants[0])
        for lane in range(LANES):
            genome, own, given = state[:genes, lane].copy(), state[genes:, lane].copy(), inputs[:, lane].copy()
            wheels[0, lane], wheels[1, lane] = step(genome, own, given, constants[1:])
            for row in range(len(own)):
                state[genes + row, lane] = own[row]

    return in_turn


@functools.cache
def compiled(step: Callable[..., Any]) -> Any:
    step = getattr(step, "py_func", step)  # it may be marked with numba.njit already
    register_jitable(forceinline=True, error_model="numpy")(step)
    try:
        return kernel(STEP)(_all_at_once(step))
    except NumbaError:
        pass
    try:
        return numba.njit(STEP, nogil=True, error_model="numpy")(_one_by_one(step))
    except NumbaError as error:
        code = step.__code__
        raise KheperaError(
            f"{code.co_filename}, line {code.co_firstlineno}: numba cannot compile `{step.__name__}`. Simplify it, or "
            f"give the encoding a plain `controller` instead.\n{error}"
        ) from error


def batch_of(encoding: Encoding, genomes: Genomes, seeds: NDArray[np.uint32]) -> Batch | None:
    """None if the encoding has no compiled form."""
    if not encoding.step:
        return encoding.batch(genomes, seeds)
    rows = np.vstack([genomes.T, np.zeros((encoding.state_size, len(genomes)))], dtype=np.float32)
    constants = np.array([genomes.shape[1], *encoding.constants], np.float32)
    return Batch(compiled(encoding.step), constants, blocks(rows, repeats=len(seeds) // len(genomes)))


def batch_of_controller(controller: Controller, seeds: NDArray[np.uint32]) -> Batch | None:
    if isinstance(controller, StepController):
        return batch_of(controller.encoding, controller.genome[None], seeds)
    return controller.batch(seeds)

"""Sixteen robots' numbers as one value, inside numba functions.

Code written with these reads like code for one robot and compiles to the CPU's widest vector
instructions, with no auto-vectoriser to please. `Floats` are float32 and `Bits` uint32. Comparisons
give a `Mask`, and a plain number mixes with any of them. Every operation is exactly rounded, so
results are the same on every CPU.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

Floats: TypeAlias = Any
Bits: TypeAlias = Any
Mask: TypeAlias = Any


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, scalar: Any) -> None:
        super().__init__(name)
        self.scalar = scalar

    @property
    def vector(self) -> Any:
        element = {"Floats": ir.FloatType(), "Bits": ir.IntType(32), "Mask": ir.IntType(1)}[self.name]
        return ir.VectorType(element, LANES)


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))
_FLOATS, _BITS, _MASK = (
    _Lanes("Floats", types.float32),
    _Lanes("Bits", types.uint32),
    _Lanes("Mask", types.boolean),
)


def _widen(context: Any, builder: Any, value: Any, given: Any, kind: _Lanes) -> Any:
    if isinstance(given, _Lanes):
        return value
    empty = ir.Constant(kind.vector, ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, kind.scalar), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_BITS.vector, None))


def _shared(*kinds: Any) -> _Lanes | None:
    wide = {kind for kind in kinds if not isinstance(kind, types.Number | types.Boolean)}
    return wide.pop() if len(wide) == 1 and isinstance(next(iter(wide)), _Lanes) else None


def _llvm(builder: Any, name: str, *args: Any) -> Any:
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _binary(functions: list[Any], on_floats: Any, on_bits: Any, result: _Lanes | None = None) -> None:
    """Each of `on_floats` and `on_bits` names a method of LLVM's builder, or is a function like one."""

    def typer(a: Any, b: Any) -> Any:
        kind = _shared(a, b)
        return (result or kind) if kind and (on_floats if kind == _FLOATS else on_bits) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = _shared(*signature.args)
        assert kind
        emit = on_floats if kind == _FLOATS else on_bits
        wide = [_widen(context, builder, arg, given, kind) for arg, given in zip(args, signature.args, strict=True)]
        return getattr(builder, emit)(*wide) if isinstance(emit, str) else emit(builder, *wide)

    for function in functions:
        type_callable(function)(lambda context: typer)
        for pair in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
            lower_builtin(function, *pair)(lower)


def _comparison(function: Any, symbol: str) -> None:
    _binary(
        [function],
        lambda ir, a, b: ir.fcmp_ordered(symbol, a, b),
        lambda ir, a, b: ir.icmp_unsigned(symbol, a, b),
        _MASK,
    )


def _choice(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _unary(function: Any, results: dict[_Lanes, _Lanes | Any], emit: Callable[[Any, Any], Any]) -> None:
    type_callable(function)(lambda context: lambda value: results.get(value))
    lower_builtin(function, _Lanes)(lambda context, builder, signature, args: emit(builder, args[0]))


def _compiled_only(name: str) -> Callable[..., Any]:
    def function(*args: Any) -> Any:
        raise TypeError(f"{name}() works only inside compiled functions")

    function.__name__ = function.__qualname__ = name
    return function


minimum, maximum, sqrt, floor, rint, popcount, any_lane, to_floats, to_bits = map(
    _compiled_only,
    ("minimum", "maximum", "sqrt", "floor", "rint", "popcount", "any_lane", "to_floats", "to_bits"),
)

_binary([operator.add, operator.iadd], "fadd", "add")
_binary([operator.sub, operator.isub], "fsub", "sub")
_binary([operator.mul, operator.imul], "fmul", "mul")
_binary([operator.truediv, operator.itruediv], "fdiv", None)
_binary([operator.and_, operator.iand], None, "and_")
_binary([operator.or_, operator.ior], None, "or_")
_binary([operator.xor, operator.ixor], None, "xor")
_binary([operator.lshift], None, "shl")
_binary([operator.rshift], None, "lshr")
_binary([minimum], _choice("<"), None)
_binary([maximum], _choice(">"), None)
for _function, _symbol in {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
}.items():
    _comparison(_function, _symbol)
_unary(operator.neg, {_FLOATS: _FLOATS}, lambda builder, value: builder.fneg(value))
_unary(operator.invert, {_BITS: _BITS, _MASK: _MASK}, lambda builder, value: builder.not_(value))
_unary(abs, {_FLOATS: _FLOATS}, lambda builder, value: _llvm(builder, "llvm.fabs.v16f32", value))
_unary(sqrt, {_FLOATS: _FLOATS}, lambda builder, value: _llvm(builder, "llvm.sqrt.v16f32", value))
_unary(floor, {_FLOATS: _FLOATS}, lambda builder, value: _llvm(builder, "llvm.floor.v16f32", value))
_unary(rint, {_FLOATS: _FLOATS}, lambda builder, value: _llvm(builder, "llvm.rint.v16f32", value))
_unary(popcount, {_BITS: _BITS}, lambda builder, value: _llvm(builder, "llvm.ctpop.v16i32", value))
# Both conversions are signed, which every CPU has an instruction for: keep values below 2^31.
_unary(to_floats, {_BITS: _FLOATS}, lambda builder, value: builder.sitofp(value, _FLOATS.vector))
_unary(to_bits, {_FLOATS: _BITS}, lambda builder, value: builder.fptosi(value, _BITS.vector))
_unary(
    any_lane,
    {_MASK: types.boolean},
    lambda builder, mask: builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(LANES)(0)),
)


def _row(context: Any, builder: Any, given: Any, args: Any, kind: _Lanes) -> Any:
    data = context.make_array(given[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], given[1], types.intp)
    return builder.gep(builder.bitcast(data, kind.vector.as_pointer()), [index], inbounds=True)


def _loader(kind: _Lanes) -> Any:
    def load(typing: Any, block: Any, row: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_row(context, builder, signature.args, args, kind), align=4)

        return kind(block, row), emit

    return intrinsic(load)


def _filler(kind: _Lanes) -> Any:
    def fill(typing: Any, value: Any) -> Any:
        return kind(value), lambda context, builder, signature, args: _widen(context, builder, args[0], value, kind)

    return intrinsic(fill)


load, load_bits = _loader(_FLOATS), _loader(_BITS)
"""`load(block, row)` reads one row of a C-ordered float32 array with 16 columns. Nothing checks `row`."""
floats, bits = _filler(_FLOATS), _filler(_BITS)
"""`floats(number)` puts one number in every lane."""


def _store(typing: Any, block: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, signature.args, args, value), align=4)

    return (types.none(block, row, value), emit) if value in (_FLOATS, _BITS) else None


def _where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    kind = _shared(yes, no) or _FLOATS

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0], _widen(context, builder, args[1], yes, kind), _widen(context, builder, args[2], no, kind)
        )

    return kind(mask, yes, no), emit


def _gather(typing: Any, table: Any, block: Any, row: Any) -> Any:
    """Plain loads, since the CPUs' own instructions for this are slower."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(table)(context, builder, args[0]).data
        vector = _row(context, builder, signature.args[1:], args[1:], _BITS)
        indexes = builder.bitcast(vector, ir.IntType(32).as_pointer())
        result = ir.Constant(_FLOATS.vector, ir.Undefined)
        for lane in range(LANES):
            index = builder.zext(builder.load(cgutils.gep(builder, indexes, lane)), ir.IntType(64))
            result = builder.insert_element(result, builder.load(builder.gep(data, [index])), ir.IntType(32)(lane))
        return result

    return _FLOATS(table, block, row), emit


def _scratch(typing: Any, rows: Any) -> Any:
    block = types.float32[:, ::1]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        memory = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS.vector, rows.literal_value))
        array = context.make_array(block)(context, builder)
        shape, strides = ([cgutils.intp_t(n) for n in pair] for pair in ((rows.literal_value, LANES), (4 * LANES, 4)))
        data = builder.bitcast(memory, array.data.type)
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=4, meminfo=None)
        return array._getvalue()

    return (block(rows), emit) if isinstance(rows, types.IntegerLiteral) else None


store, where = intrinsic(_store), intrinsic(_where)
"""`store(block, row, value)` and `where(mask, yes, no)`."""
gather = intrinsic(_gather)
"""`gather(table, block, row)` looks up the `Bits` in that row. Nothing checks them."""
scratch = intrinsic(prefer_literal=True)(_scratch)
"""`scratch(CONSTANT)` is a block of so many rows that is not cleared, and lasts until the function returns."""

"""Teaches numba the names of `kheperad.lanes`. What has no rule here, such as `Bits` times 0.5, does not compile."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, lower_cast, models, register_jitable, register_model, type_callable

from kheperad import lanes
from kheperad.lanes import LANES
from kheperad.sim.kernels import avx2

OPTIONS = {"error_model": "numpy", "_nrt": False}
BLOCK = types.float32[:, ::1]
"""The numba type of a block: rows of float32, with a column for each robot."""


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, scalar: Any, mixes_with: tuple[type, ...]) -> None:
        super().__init__(name)
        self.scalar, self.mixes_with = scalar, mixes_with

    @property
    def vector(self) -> Any:
        truth = ir.IntType(32 if avx2.is_target() else 1)
        element = {"Floats": ir.FloatType(), "Bits": ir.IntType(32), "Mask": truth}[self.name]
        return ir.VectorType(element, LANES)

    def takes(self, other: Any) -> bool:
        return other == self or isinstance(other, self.mixes_with)

    def unify(self, context: Any, other: Any) -> Any:
        """So that a sum may begin as `0.0`. numba then first types a comparison of it as a plain truth, and
        `np.where` of that as an array of no dimensions."""
        is_scalar = isinstance(other, types.Array) and other.ndim == 0
        return self if self.takes(other.dtype if is_scalar else other) or other == self.scalar else None


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))
FLOATS = Lanes("Floats", types.float32, (types.Float, types.Integer))
BITS = Lanes("Bits", types.uint32, (types.Integer,))
MASK = Lanes("Mask", types.boolean, ())


def widen(context: Any, builder: Any, value: Any, given: Any, kind: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(kind.vector, ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, kind.scalar), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(BITS.vector, None))


lower_cast(types.Number, Lanes)(
    lambda context, builder, given, kind, value: widen(context, builder, value, given, kind)
)


def _shared(*given: Any) -> Lanes | None:
    kind = next((each for each in given if isinstance(each, Lanes)), None)
    return kind if kind and all(map(kind.takes, given)) else None


def _llvm(builder: Any, name: str, *args: Any) -> Any:
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _truths(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, ir.Constant(MASK.vector, None))


def _set_lanes(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(_truths(builder, mask), ir.IntType(LANES)), ir.IntType(64))


def _tally(builder: Any, value: Any) -> Any:
    return avx2.count_in_bytes(builder, value) if avx2.is_target() else _llvm(builder, "llvm.ctpop.v16i32", value)


def _total(builder: Any, value: Any) -> Any:
    return avx2.add_bytes(builder, value) if avx2.is_target() else value


def _binary(functions: list[Any], ways: dict[Lanes, Any], result: Lanes | None = None) -> None:
    """Each of `ways` names a method of LLVM's builder, or is a function like one."""

    def typer(a: Any, b: Any) -> Any:
        return (result or kind) if (kind := _shared(a, b)) in ways else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = _shared(*signature.args)
        assert kind
        wide = [widen(context, builder, arg, given, kind) for arg, given in zip(args, signature.args, strict=True)]
        wide = [avx2.opaque(builder, mask) for mask in wide] if kind is MASK else wide
        value = getattr(builder, emit)(*wide) if isinstance(emit := ways[kind], str) else emit(builder, *wide)
        return builder.sext(value, MASK.vector) if result is MASK and avx2.is_target() else value

    for function in functions:
        type_callable(function)(lambda context: typer)
        for pair in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *pair)(lower)


def _comparison(function: Any, symbol: str) -> None:
    ways = {
        FLOATS: lambda builder, a, b: builder.fcmp_ordered(symbol, a, b),
        BITS: lambda builder, a, b: builder.icmp_unsigned(symbol, a, b),
    }
    _binary([function], ways, MASK)


def _unequal(method: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, method)("!=", a, b)


def _choice(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _unary(function: Any, results: dict[Lanes, Any], emit: Callable[[Any, Any], Any]) -> None:
    type_callable(function)(lambda context: lambda value: results.get(value))
    lower_builtin(function, Lanes)(lambda context, builder, signature, args: emit(builder, args[0]))


_binary([operator.add, operator.iadd], {FLOATS: "fadd", BITS: "add"})
_binary([operator.sub, operator.isub], {FLOATS: "fsub", BITS: "sub"})
_binary([operator.mul, operator.imul], {FLOATS: "fmul", BITS: "mul"})
_binary([operator.truediv, operator.itruediv], {FLOATS: "fdiv"})
_binary([operator.and_, operator.iand], {BITS: "and_", MASK: "and_"})
_binary([operator.or_, operator.ior], {BITS: "or_", MASK: "or_"})
_binary([operator.xor, operator.ixor], {BITS: "xor", MASK: "xor"})
_binary([operator.lshift], {BITS: "shl"})
_binary([operator.rshift], {BITS: "lshr"})
_binary([lanes.minimum], {FLOATS: _choice("<")})
_binary([lanes.maximum], {FLOATS: _choice(">")})
for _function, _symbol in {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
}.items():
    _comparison(_function, _symbol)
_binary([operator.ne], {FLOATS: _unequal("fcmp_unordered"), BITS: _unequal("icmp_unsigned")}, MASK)
_binary([lanes.exceeds], {BITS: lambda builder, a, b: builder.icmp_signed(">", a, b)}, MASK)
_unary(operator.neg, {FLOATS: FLOATS}, lambda builder, value: builder.fneg(value))
_unary(operator.invert, {BITS: BITS, MASK: MASK}, lambda builder, value: builder.not_(value))
_unary(abs, {FLOATS: FLOATS}, lambda builder, value: _llvm(builder, "llvm.fabs.v16f32", value))
_unary(lanes.sqrt, {FLOATS: FLOATS}, lambda builder, value: _llvm(builder, "llvm.sqrt.v16f32", value))
_unary(lanes.floor, {FLOATS: FLOATS}, lambda builder, value: _llvm(builder, "llvm.floor.v16f32", value))
_unary(lanes.rint, {FLOATS: FLOATS}, lambda builder, value: _llvm(builder, "llvm.rint.v16f32", value))
_unary(lanes.popcount, {BITS: BITS}, lambda builder, value: _total(builder, _tally(builder, value)))
_unary(lanes.tally, {BITS: BITS}, _tally)
_unary(lanes.total, {BITS: BITS}, _total)
# Both conversions are signed, which every CPU has an instruction for.
_unary(lanes.to_floats, {BITS: FLOATS}, lambda builder, value: builder.sitofp(value, FLOATS.vector))
_unary(lanes.to_bits, {FLOATS: BITS}, lambda builder, value: builder.fptosi(value, BITS.vector))
_unary(lanes.as_floats, {BITS: FLOATS}, lambda builder, value: builder.bitcast(value, FLOATS.vector))
_unary(
    lanes.any_lane, {MASK: types.boolean}, lambda builder, mask: cgutils.is_not_null(builder, _set_lanes(builder, mask))
)
_unary(lanes.set_lanes, {MASK: types.int64}, _set_lanes)


def _define(function: Any, typer: Callable[..., Any], emit: Callable[[Any, Any, Any, Any], Any]) -> None:
    """`typer` gives the type of the result, or None for arguments that make no sense."""
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *[types.Any] * typer.__code__.co_argcount)(emit)


def _is_row(block: Any, row: Any) -> bool:
    return bool(block == BLOCK and isinstance(row, types.Integer))


def _row(context: Any, builder: Any, given: Any, args: Any, kind: Lanes) -> Any:
    data = context.make_array(given[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], given[1], types.intp)
    return builder.gep(builder.bitcast(data, kind.vector.as_pointer()), [index], inbounds=True)


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_row(context, builder, signature.args, args, signature.return_type), align=4)


def _cell(context: Any, builder: Any, given: Any, args: Any) -> Any:
    row = builder.bitcast(_row(context, builder, given, args, FLOATS), ir.FloatType().as_pointer())
    return builder.gep(row, [context.cast(builder, args[2], given[2], types.intp)], inbounds=True)


def _put(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    number = context.cast(builder, args[3], signature.args[3], types.float32)
    builder.store(number, _cell(context, builder, signature.args, args))
    return context.get_dummy_value()


def _fill(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return widen(context, builder, args[0], signature.args[0], signature.return_type)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(
        avx2.opaque(builder, args[2]), _row(context, builder, signature.args, args, signature.args[2]), align=4
    )
    return context.get_dummy_value()


def _where(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.select(
        _truths(builder, args[0]),
        *(widen(context, builder, args[k], signature.args[k], signature.return_type) for k in (1, 2)),
    )


def _gather(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Plain loads, since the CPUs' own instructions for this are slower."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector = _row(context, builder, signature.args[1:], args[1:], BITS)
    indexes = builder.bitcast(vector, ir.IntType(32).as_pointer())
    result = ir.Constant(FLOATS.vector, ir.Undefined)
    for lane in range(LANES):
        index = builder.zext(builder.load(cgutils.gep(builder, indexes, lane)), ir.IntType(64))
        result = builder.insert_element(result, builder.load(builder.gep(data, [index])), ir.IntType(32)(lane))
    return result


def _scratch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    rows = signature.args[0].literal_value
    with builder.goto_entry_block():  # numba's `alloca_once` would clear it in every call
        memory = builder.alloca(ir.ArrayType(FLOATS.vector, rows))
    array = context.make_array(BLOCK)(context, builder)
    shape, strides = ([cgutils.intp_t(n) for n in pair] for pair in ((rows, LANES), (4 * LANES, 4)))
    data = builder.bitcast(memory, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=4, meminfo=None)
    return array._getvalue()


_define(lanes.load, lambda block, row: FLOATS if _is_row(block, row) else None, _load)
_define(lanes.load_bits, lambda block, row: BITS if _is_row(block, row) else None, _load)
_define(
    lanes.pick,
    lambda block, row, lane: types.float32 if _is_row(block, row) and _is_row(block, lane) else None,
    lambda context, builder, signature, args: builder.load(_cell(context, builder, signature.args, args)),
)
_define(
    lanes.put,
    lambda block, row, lane, number: (
        types.none if _is_row(block, row) and _is_row(block, lane) and isinstance(number, types.Number) else None
    ),
    _put,
)
_define(lanes.floats, lambda value: _shared(FLOATS, value), _fill)
_define(lanes.bits, lambda value: _shared(BITS, value), _fill)
_define(
    lanes.store,
    lambda block, row, value: types.none if _is_row(block, row) and value in (FLOATS, BITS) else None,
    _store,
)
_define(
    lanes.where, lambda mask, yes, no: (_shared(yes, no) or _shared(FLOATS, yes, no)) if mask == MASK else None, _where
)
_define(
    lanes.gather,
    lambda table, block, row: FLOATS if table == types.float32[::1] and _is_row(block, row) else None,
    _gather,
)
_define(
    lanes.lowest,
    lambda word: types.int64 if word == types.int64 else None,
    lambda context, builder, signature, args: builder.cttz(args[0], cgutils.false_bit),
)
_define(lanes.scratch, lambda rows: BLOCK if isinstance(rows, types.IntegerLiteral) else None, _scratch)

lanes.inline.hand_to(register_jitable(forceinline=True, **OPTIONS))

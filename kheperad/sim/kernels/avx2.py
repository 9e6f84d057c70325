"""What LLVM does badly for a CPU with AVX2 and no AVX-512, where 16 lanes fill two registers. No result changes."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config
from numba.core import cgutils, codegen

from kheperad.lanes import LANES

HALF = LANES // 2
INTEGERS = ir.VectorType(ir.IntType(32), LANES)


@functools.cache
def is_target() -> bool:
    features = (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
    return "+avx2" in features and "+avx512f" not in features


def _by_halves(builder: Any, value: Any, emit: Callable[[Any], Any]) -> Any:
    def shuffle(a: Any, b: Any, lanes: range) -> Any:
        return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes)))

    low, high = (emit(shuffle(value, value, range(first, first + HALF))) for first in (0, HALF))
    return shuffle(low, high, range(LANES))


def opaque(builder: Any, value: Any) -> Any:
    """The same value, with no instruction, but LLVM no longer sees where it comes from.

    Else it would pack masks into bytes to combine them, and turn a stored `where` into a masked store, which takes
    an AMD processor ten times as long.
    """

    def hidden(half: Any) -> Any:
        nothing = ir.InlineAsm(ir.FunctionType(half.type, [half.type]), "", "=x,0")
        return builder.call(nothing, [half], attrs=("readnone", "nounwind"))

    return _by_halves(builder, value, hidden) if is_target() else value


def count_in_bytes(builder: Any, value: Any) -> Any:
    """The ones in each byte."""
    kind = ir.VectorType(ir.IntType(8), 4 * LANES)
    count = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), "llvm.ctpop.v64i8")
    return builder.bitcast(builder.call(count, [builder.bitcast(value, kind)]), INTEGERS)


def add_bytes(builder: Any, value: Any) -> Any:
    """The sum of each lane's four."""

    def add_pairs(half: Any, name: str, bits: int) -> Any:
        given, result = (ir.VectorType(ir.IntType(width), 256 // width) for width in (bits, 2 * bits))
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [given, given]), name)
        return builder.call(function, [builder.bitcast(half, given), ir.Constant(given, [1] * given.count)])

    def added(half: Any) -> Any:
        return add_pairs(add_pairs(half, "llvm.x86.avx2.pmadd.ub.sw", 8), "llvm.x86.avx2.pmadd.wd", 16)

    return _by_halves(builder, value, added)

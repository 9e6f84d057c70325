"""Calls from one kernel to another by address, so that each is compiled once, and only if it is used."""

import functools
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@functools.cache
def address(function: Any, signature: Any) -> int:
    """The cache also keeps the function alive."""
    compiled = function.get_compile_result(signature)
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def caller(signature: Any) -> Any:
    """Makes `call(address, arguments)` for kernels of this signature."""

    def call(typing: Any, pointer: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, given: Any, args: Any) -> Any:
            convention, result = context.call_conv, signature.return_type
            function = builder.inttoptr(args[0], convention.get_function_type(result, signature.args).as_pointer())
            values = cgutils.unpack_tuple(builder, args[1])
            cast = [context.cast(builder, *each) for each in zip(values, arguments, signature.args, strict=True)]
            status, value = convention.call_function(builder, function, result, signature.args, cast)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return context.get_dummy_value() if result == types.none else value

        return signature.return_type(types.int64, arguments), emit

    return intrinsic(call)

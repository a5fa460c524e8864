"""Asking for memory before a kernel needs it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to load `array[index]` into the cache. An index out of bounds does no harm."""

    def emit(context: Any, builder: Any, __: Any, args: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, pointer), number(0), number(3), number(1)])

    return types.none(array, types.uint64), emit

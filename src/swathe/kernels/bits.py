"""Single instructions that numba does not offer to kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit; 64 if there is none."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def choose(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no`, kept free of branches, which cost dearly where the condition is a coin toss."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        selected = builder.select(*args)
        selected.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selected

    return yes(types.boolean, yes, yes), emit

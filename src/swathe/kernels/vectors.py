"""Vectors of float32 for numba kernels.

Each operation is a few generic LLVM instructions, which LLVM fits to the processor's registers. Every lane is rounded
as a scalar would be, so results are the same from SSE2 to AVX-512. `a + b` and `a * scalar` work lane by lane.

A vector has at most 16 lanes or a multiple of 16. It is held in blocks of 16, because LLVM breaks a long vector into
scalars unless its length is a power of two.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

BLOCK = 16
FLOAT, INT, LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
Typed = tuple[Any, Callable[..., Any]]  # a numba signature and the function that emits its code


def native_lanes() -> int:
    """How many lanes the processor works on at once. The first AMD Zen splits its 8-lane instructions in two."""
    features = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
    if "+avx512f" in features:
        return 16
    return 8 if "+avx2" in features and binding.get_host_cpu_name() != "znver1" else 4


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.width = min(lanes, BLOCK)
        self.blocks = lanes // self.width
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(ir.VectorType(FLOAT, vector.width), vector.blocks))


_split, _join = cgutils.unpack_tuple, cgutils.pack_array


def _addresses(context: Any, builder: Any, array: Any, args: Any, vector: Vector) -> list[Any]:
    first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
    block = ir.VectorType(FLOAT, vector.width).as_pointer()
    return [builder.bitcast(builder.gep(first, [LONG(n * BLOCK)]), block) for n in range(vector.blocks)]


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT, len(lanes)), lanes))


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, INT(0))
    return _shuffle(builder, single, single, [0] * lanes)


def _as_ints(builder: Any, block: Any) -> Any:
    return builder.bitcast(block, ir.VectorType(INT, block.type.count))


def _as_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), LONG)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Typed:
    """`array[index : index + lanes]`, for a constant number of lanes."""
    vector = Vector(lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _join(builder, [builder.load(at, align=4) for at in _addresses(context, builder, array, args, vector)])

    return vector(array, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Typed:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        for block, at in zip(_split(builder, args[2]), _addresses(context, builder, array, args, vector), strict=True):
            builder.store(block, at, align=4)

    return types.none(array, types.intp, vector), emit


@intrinsic(prefer_literal=True)
def gather(_: Any, array: Any, index: Any, offsets: Any, lanes: Any) -> Typed:
    """`array[index + offsets[:lanes]]`, for a constant number of lanes, at most 16."""
    vector = Vector(lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        centre = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        steps = context.make_array(offsets)(context, builder, args[2]).data
        block = ir.Constant(ir.VectorType(FLOAT, vector.lanes), None)
        for lane in map(INT, range(vector.lanes)):
            value = builder.load(builder.gep(centre, [builder.load(builder.gep(steps, [lane]))]))
            block = builder.insert_element(block, value, lane)
        return _join(builder, [block])

    return vector(array, types.intp, offsets, lanes), emit


def shuffler(lanes: Sequence[int]) -> Any:
    """A function of two like vectors that picks these lanes from the two laid end to end.

    Each block of the result may draw on at most two blocks.
    """
    result = Vector(len(lanes))

    @intrinsic
    def shuffle(_: Any, first: Any, second: Any) -> Typed:
        def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
            sources, blocks = [*_split(builder, args[0]), *_split(builder, args[1])], []
            for start in range(0, result.lanes, BLOCK):
                picks = [divmod(lane, first.width) for lane in lanes[start : start + BLOCK]]
                low, high = min(picks)[0], max(picks)[0]
                within = [[low, high].index(block) * first.width + lane for block, lane in picks]
                blocks.append(_shuffle(builder, sources[low], sources[high], within))
            return _join(builder, blocks)

        return result(first, first), emit

    return shuffle


@intrinsic
def _add(_: Any, first: Any, second: Any) -> Typed:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return _join(builder, list(map(builder.fadd, _split(builder, args[0]), _split(builder, args[1]))))

    return first(first, first), emit


@intrinsic
def _scale(_: Any, vector: Any, factor: Any) -> Typed:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        factors = _repeat(builder, args[1], vector.width)
        return _join(builder, [builder.fmul(block, factors) for block in _split(builder, args[0])])

    return vector(vector, types.float32), emit


@overload(operator.add)
def _overload_add(first, second):  # type: ignore[no-untyped-def]
    return (lambda first, second: _add(first, second)) if isinstance(first, Vector) else None


@overload(operator.mul)
def _overload_mul(first, second):  # type: ignore[no-untyped-def]
    return (lambda first, second: _scale(first, second)) if isinstance(first, Vector) else None


@intrinsic
def zero_below(_: Any, vector: Any, limit: Any) -> Typed:
    """Lanes under `limit` become zero."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        limits = _repeat(builder, args[1], vector.width)
        zeros = ir.Constant(limits.type, None)
        blocks = _split(builder, args[0])
        return _join(builder, [builder.select(builder.fcmp_ordered("<", b, limits), zeros, b) for b in blocks])

    return vector(vector, types.float32), emit


@intrinsic
def sign_bits(_: Any, vector: Any) -> Typed:
    """Bit i is set where lane i (of at most 16) has a minus sign, -0.0 included."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        ints = _as_ints(builder, builder.extract_value(args[0], 0))
        return _as_bits(builder, builder.icmp_signed("<", ints, ir.Constant(ints.type, None)))

    return types.uint64(vector), emit


@intrinsic
def extreme_bits(_: Any, vector: Any, bar: Any, direction: Any) -> Typed:
    """Bit i is set where lane i (of 2, 4, 8 or 16) has the extreme magnitude, if that is strictly beyond `bar` >= 0.

    The extreme is the highest for a positive `direction`, and the lowest for a negative one.
    """

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        lanes = vector.lanes
        bars, directions = (_as_ints(builder, _repeat(builder, arg, lanes)) for arg in args[1:])
        # Magnitudes sort like their bit patterns, and inverting the bits reverses that order.
        invert = builder.ashr(directions, _repeat(builder, INT(31), lanes))
        ints = _as_ints(builder, builder.extract_value(args[0], 0))
        keys = builder.xor(builder.and_(ints, _repeat(builder, INT(0x7FFFFFFF), lanes)), invert)
        best, step = keys, 1
        while step < lanes:
            other = _shuffle(builder, best, best, [lane ^ step for lane in range(lanes)])
            best, step = builder.select(builder.icmp_signed(">", best, other), best, other), 2 * step
        beyond = builder.icmp_signed(">", keys, builder.xor(bars, invert))
        return _as_bits(builder, builder.and_(builder.icmp_signed("==", keys, best), beyond))

    return types.uint64(vector, types.float32, types.float32), emit

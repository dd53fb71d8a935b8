"""Arithmetic on vectors, beyond the operators. No operation here expects NaN."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from kohort._cpu.compiler import inlined
from kohort._cpu.memory import LANES, intrinsic
from kohort._cpu.vector import (
    INT32,
    Vector,
    as_vector,
    as_vectors,
    call_llvm,
    first_vector,
    host_has,
    llvm_suffix,
    shuffle,
)
from kohort._types import Integers


def _lanewise(on_floats: str, on_integers: str, *kinds: Any) -> Any:
    vector = first_vector(*kinds)
    name = f"{on_floats if vector.is_float else on_integers}.{llvm_suffix(vector)}"
    flags = ("nnan", "nsz") if vector.is_float else ()

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        operands = as_vectors(context, builder, args, kinds)
        return call_llvm(builder, name, operands[0].type, *operands, flags=flags)

    return vector(*kinds), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, fused where the processor can."""
    return _lanewise("fmuladd", "", a, b, c)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The lesser, lane by lane."""
    return _lanewise("minnum", "smin", a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The greater, lane by lane."""
    return _lanewise("maxnum", "smax", a, b)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    """The square root."""
    return _lanewise("sqrt", "", a)


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    """The magnitude of floats."""
    return _lanewise("fabs", "", a)


@intrinsic
def rint(_: Any, a: Any) -> Any:
    """The nearest whole number, still as floats."""
    return _lanewise("rint", "", a)


@intrinsic
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    """``then if mask else otherwise``, lane by lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(args[0], *as_vectors(context, builder, args[1:], (then, otherwise)))

    return first_vector(then, otherwise)(mask, then, otherwise), emit


@intrinsic
def splat(_: Any, scalar: Any, like: Any) -> Any:
    """A scalar in every lane of a vector of the same type as `like`."""
    return like(scalar, like), lambda context, builder, _, args: as_vector(
        context, builder, args[0], scalar, like
    )


@intrinsic
def zeros(_: Any, dtype: Any, count: Any) -> Any:
    """`count` zeros of a NumPy scalar type, or of an array's ``dtype``."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    vector = Vector(dtype.dtype, count.literal_value)
    return vector(dtype, count), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2, ... as int32, one for each lane of `like`."""
    numbers = ir.VectorType(INT32, like.count)(list(range(like.count)))
    return Vector(types.int32, like.count)(like), lambda *_: numbers


@intrinsic
def in_lane(_: Any, vector: Any, lane: Any) -> Any:
    """The value in one lane."""
    return vector.dtype(vector, types.intp), lambda _, builder, __, args: builder.extract_element(
        *args
    )


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Cast each lane. Floats are truncated to integers, and must fit."""
    result = Vector(dtype.dtype, vector.count)
    widens = result.dtype.bitwidth > vector.dtype.bitwidth
    instruction = {
        (True, True): "fpext" if widens else "fptrunc",
        (False, False): "sext" if widens else "trunc",
        (True, False): "fptosi",
        (False, True): "sitofp",
    }[vector.is_float, result.is_float]

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    result = Vector(dtype.dtype, vector.count * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return result(vector, dtype), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


def _folded(vector: Vector, combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Halve a vector down to one lane, always in the same order."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        value = args[0]
        while (half := value.type.count // 2) > 0:
            low = shuffle(builder, value, value, range(half))
            value = combine(builder, low, shuffle(builder, value, value, range(half, 2 * half)))
        return builder.extract_element(value, INT32(0))

    return vector.dtype(vector), emit


def _extreme(vector: Vector, symbol: str) -> Any:
    def pick(builder: Any, a: Any, b: Any) -> Any:
        compare = builder.fcmp_ordered if vector.is_float else builder.icmp_signed
        return builder.select(compare(symbol, a, b), a, b)

    return _folded(vector, pick)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return _folded(vector, ir.IRBuilder.fadd if vector.is_float else ir.IRBuilder.add)


@intrinsic
def smallest(_: Any, vector: Any) -> Any:
    """The least lane."""
    return _extreme(vector, "<")


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The greatest lane."""
    return _extreme(vector, ">")


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 lowest. Walk it with `lowest_bit` and ``b &= b - 1``."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def lowest_bit(_: Any, integer: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(
        args[0], ir.IntType(1)(0)
    )


@inlined
def append_lanes(found: int, first: int, out: Integers, count: int) -> int:
    """Add `first` plus the position of each set bit to ``out[:count]``, and give the new count."""
    while found:
        out[count] = first + lowest_bit(found)
        found, count = found & (found - 1), count + 1
    return count


def _multiply_pairs(builder: Any, a: Any, b: Any) -> Any:
    """One register of `add_pair_products`, without the sum."""
    if host_has("sse2"):
        name = {16: "avx512.pmaddw.d.512", 8: "avx2.pmadd.wd", 4: "sse2.pmadd.wd"}[LANES]
        pairs = ir.VectorType(ir.IntType(16), 2 * LANES)
        return call_llvm(
            builder, f"x86.{name}", a.type, *(builder.bitcast(v, pairs) for v in (a, b))
        )
    half = a.type([16] * LANES)
    low = builder.mul(*(builder.ashr(builder.shl(v, half), half) for v in (a, b)))
    return builder.add(low, builder.mul(builder.ashr(a, half), builder.ashr(b, half)))


@intrinsic
def add_pair_products(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """Read each int32 lane of `a` and `b` as two int16, and add both products to `sums`.

    One instruction does twice the multiplications of a float32 `fma`, and without rounding.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = as_vectors(context, builder, args, signature.args)
        registers = []
        for first in range(0, sums.count, LANES):
            s, x, y = (shuffle(builder, v, v, range(first, first + LANES)) for v in operands)
            if LANES == 16 and host_has("avx512vnni"):
                registers.append(call_llvm(builder, "x86.avx512.vpdpwssd.512", s.type, s, x, y))
            else:
                registers.append(builder.add(s, _multiply_pairs(builder, x, y)))
        return shuffle(builder, registers[0], registers[-1], range(sums.count))

    return (sums(sums, a, b), emit) if sums.count in (LANES, 2 * LANES) else None

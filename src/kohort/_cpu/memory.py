"""Moving vectors to and from arrays. Offsets are flat, in elements, and never wrap around."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils

from kohort._cpu.vector import (
    INT32,
    REGISTER_BYTES,
    Vector,
    as_vector,
    call_llvm,
    host_has,
    llvm_suffix,
)
from kohort._types import Array

CACHE_LINE = 64
LANES = REGISTER_BYTES // 4
"""How many 32-bit values a register holds."""


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation in LLVM IR. Constant arguments, such as lane counts, arrive as types."""
    defined: Callable[..., Any] = extending.intrinsic(prefer_literal=True)(definition)
    return defined


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % CACHE_LINE
    return np.ndarray(shape, dtype, raw, start)


def round_up(count: int, multiple: int) -> int:
    """The least multiple that holds `count`."""
    return -(-count // multiple) * multiple


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, span: Any) -> Any:
    if kind.layout != "C":
        raise TypeError("flat offsets need a C-ordered array")
    fields = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK and span is not None:
        span = offset.type(span) if isinstance(span, int) else span
        for index in (offset, builder.add(offset, builder.sub(span, offset.type(1)))):
            with builder.if_then(builder.icmp_unsigned(">=", index, fields.nitems)):
                context.call_conv.return_user_exc(builder, IndexError, ("vector out of bounds",))
    return builder.gep(fields.data, [offset])


def _masked(context: Any, builder: Any, kind: Any, vector: Vector, args: Any) -> tuple[Any, ...]:
    """The address, alignment and mask that LLVM's masked moves take."""
    array, offset, *_, wanted = args
    count = wanted.type(vector.count)
    wanted = builder.select(builder.icmp_signed("<", wanted, count), wanted, count)
    address = _address(context, builder, kind, array, offset, wanted)
    limit = as_vector(context, builder, wanted, types.intp, Vector(types.int32, vector.count))
    mask = builder.icmp_signed("<", limit.type(list(range(vector.count))), limit)
    return builder.bitcast(address, context.get_value_type(vector).as_pointer()), INT32(1), mask


@intrinsic
def lanes(_: Any, array: Any, registers: Any) -> Any:
    """How many of the array's elements fill some registers, as a constant."""
    count = registers.literal_value * REGISTER_BYTES * 8 // array.dtype.bitwidth
    return types.literal(count)(array, registers), lambda *_: ir.IntType(64)(count)


@intrinsic
def peek(_: Any, array: Any, offset: Any) -> Any:
    """One element."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], 1))

    return array.dtype(array, types.intp), emit


@intrinsic
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """`count` consecutive elements; `count` is a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], vector.count)
        pointer = context.get_value_type(vector).as_pointer()
        return builder.load(builder.bitcast(address, pointer), align=1)

    return vector(array, types.intp, count), emit


@intrinsic
def load_first(_: Any, array: Any, offset: Any, count: Any, wanted: Any) -> Any:
    """Like `load`, but reads at most `wanted` elements; the other lanes are 0."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        zeros = context.get_value_type(vector)(None)
        operands = _masked(context, builder, array, vector, args)
        name = f"masked.load.{llvm_suffix(vector)}.p0"
        if host_has("avx" if vector.dtype.bitwidth >= 32 else "avx512bw"):
            return call_llvm(builder, name, zeros.type, *operands, zeros)
        loaded = cgutils.alloca_once(builder, zeros.type)
        fits = builder.icmp_signed(">=", args[3], args[3].type(vector.count))
        with builder.if_else(fits) as (whole, partial):  # here, a mask means a branch a lane
            with whole:
                builder.store(builder.load(operands[0], align=1), loaded)
            with partial:
                builder.store(call_llvm(builder, name, zeros.type, *operands, zeros), loaded)
        return builder.load(loaded)

    return vector(array, types.intp, count, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write every lane."""
    if vector.dtype != array.dtype:
        return None

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], vector.count)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.none(array, types.intp, vector), emit


@intrinsic
def store_first(_: Any, array: Any, offset: Any, vector: Any, wanted: Any) -> Any:
    """Write at most `wanted` lanes."""
    if vector.dtype != array.dtype:
        return None

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address, *operands = _masked(context, builder, array, vector, args)
        fits = builder.icmp_signed(">=", args[3], args[3].type(vector.count))
        with builder.if_else(fits) as (whole, partial):  # masked stores are slow on AMD's AVX2
            with whole:
                builder.store(args[2], address, align=1)
            with partial:
                name = f"masked.store.{llvm_suffix(vector)}.p0"
                call_llvm(builder, name, ir.VoidType(), args[2], address, *operands)

    return types.none(array, types.intp, vector, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching an element's cache line. Harmless past the end."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], None)
        address = builder.bitcast(address, cgutils.voidptr_t)
        read, keep, data = INT32(0), INT32(3), INT32(1)
        call_llvm(builder, "prefetch.p0", ir.VoidType(), address, read, keep, data)

    return types.none(array, types.intp), emit

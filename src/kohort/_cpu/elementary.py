"""`exp`, `expm1` and `log` of float32 and float64 vectors, to 3 units in the last place.

That bound holds wherever argument and result are normal numbers. Beyond, results stay finite:
`exp` falls to exactly 0 (also at -inf) and stops growing at the greatest power of two, and `log`
gives about -88 or -709 for 0 and the subnormals. No argument may be NaN.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from kohort._cpu.memory import intrinsic
from kohort._cpu.simd import fma, maximum, minimum, reinterpret
from kohort._cpu.vector import as_vector, call_llvm, llvm_suffix

_LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 355 / 512, -2.1219444005469058e-4  # multiples of the first are exact
_EXP_TERMS = {32: 7, 64: 13}
_LOG_TERMS = {32: 5, 64: 10}


@intrinsic
def _polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Estrin's scheme, whose chains are shorter than Horner's. The constant term comes first."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        scalars = [builder.extract_value(args[1], i) for i in range(len(coefficients))]
        terms = [as_vector(context, builder, c, coefficients.dtype, x) for c in scalars]
        power, name = args[0], f"fmuladd.{llvm_suffix(x)}"
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            joined = [call_llvm(builder, name, power.type, high, power, low) for low, high in pairs]
            terms, power = joined + terms[2 * len(joined) :], builder.fmul(power, power)
        return terms[0]

    return x(x, coefficients), emit


def _for_each_width(build: Callable[[Any, Any, int, int], Any]) -> Callable[[Any], Any]:
    """A vector function from ``build(real type, integer type, mantissa bits, exponent bias)``."""

    def function(x: Any) -> Any:
        raise NotImplementedError("only kernels can call this")

    @overload(function, strict=False, jit_options={"forceinline": True, "_nrt": False})
    def choose(x: Any) -> Any:
        info = np.finfo(f"float{x.dtype.bitwidth}")
        return build(info.dtype.type, np.dtype(f"int{info.bits}").type, info.nmant, info.maxexp - 1)

    return function


@_for_each_width
def _split_exp(real: Any, integer: Any, mantissa: int, bias: int) -> Any:
    """A power of two `scale` and a small `excess`, with ``exp(x) = scale * (1 + excess)``."""
    series = tuple(1 / math.factorial(i + 2) for i in range(_EXP_TERMS[np.finfo(real).bits] - 1))
    limit = bias * _LN2
    rounder = 1.5 * 2.0**mantissa + bias  # a sum with it ends in the biased exponent

    def split(x: Any) -> Any:
        x = minimum(maximum(x, -limit), limit)
        biased = fma(x, 1 / _LN2, rounder)
        exponent = biased - rounder
        rest = fma(exponent, -_LN2_LOW, fma(exponent, -_LN2_HIGH, x))
        scale = reinterpret(reinterpret(biased, integer) << mantissa, real)
        return scale, fma(rest * rest, _polynomial(rest, series), rest)

    return split


@_for_each_width
def exp(*_: Any) -> Any:
    """e to the power of each lane."""

    def power(x: Any) -> Any:
        scale, excess = _split_exp(x)
        return fma(scale, excess, scale)

    return power


@_for_each_width
def expm1(*_: Any) -> Any:
    """``exp(x) - 1``, accurate near 0."""

    def power_less_one(x: Any) -> Any:
        scale, excess = _split_exp(x)
        return fma(scale, excess, scale - 1)

    return power_less_one


@_for_each_width
def log(real: Any, integer: Any, mantissa: int, bias: int) -> Any:
    """The natural logarithm of each lane, which must not be negative."""
    series = tuple(2 / (2 * i + 3) for i in range(_LOG_TERMS[np.finfo(real).bits] - 1))
    one, root_half, whole = (int(real(v).view(integer)) for v in (1, 0.5**0.5, 2.0**mantissa))

    def logarithm(x: Any) -> Any:
        bits = reinterpret(x, integer) + (one - root_half)
        exponent = reinterpret((bits >> mantissa) | whole, real) - (2.0**mantissa + bias)
        near_one = reinterpret((bits & ((1 << mantissa) - 1)) + root_half, real)
        s = (near_one - 1) / (near_one + 1)  # log(near_one) = 2 atanh(s)
        tail = fma(s * s * s, _polynomial(s * s, series), exponent * _LN2_LOW)
        return fma(exponent, _LN2_HIGH, fma(s, 2, tail))

    return logarithm

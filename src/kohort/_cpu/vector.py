"""A fixed-length vector as a Numba type, with Python's operators. LLVM picks the instructions.

A scalar beside a vector is cast to the vector's type and repeated. A vector may span several
registers. Comparisons give a mask: a vector of booleans.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

_FEATURES = (
    binding.get_host_cpu_features().flatten()
    if config.CPU_FEATURES is None
    else config.CPU_FEATURES
).split(",")
REGISTER_BYTES = 64 if "+avx512bw" in _FEATURES else 32 if "+avx2" in _FEATURES else 16
INT32 = ir.IntType(32)


def host_has(feature: str) -> bool:
    """Whether the compiler's target has an LLVM feature, such as ``"avx2"``."""
    return f"+{feature}" in _FEATURES


class Vector(types.Type):
    """`count` lanes of one scalar type."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"{dtype}x{count}")

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def first_vector(*kinds: Any) -> Vector:
    """The first of some Numba types that is a vector."""
    return next(kind for kind in kinds if isinstance(kind, Vector))


def shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """Emit a vector of the chosen lanes of `first` followed by `second`."""
    choice = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, choice)


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """Emit `value` as a `vector`, repeating it if it is a scalar."""
    if isinstance(kind, Vector):
        if kind != vector:
            raise TypeError(f"cannot mix {kind} with {vector}")
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(context.get_value_type(vector)(None), scalar, INT32(0))
    return shuffle(builder, first, first, [0] * vector.count)


def as_vectors(context: Any, builder: Any, values: Any, kinds: Any) -> list[Any]:
    """Emit operands as vectors of one type."""
    vector = first_vector(*kinds)
    return [as_vector(context, builder, *pair, vector) for pair in zip(values, kinds, strict=True)]


def llvm_suffix(vector: Vector) -> str:
    """How LLVM spells the type in an intrinsic's name."""
    return f"v{vector.count}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"


def call_llvm(builder: Any, name: str, result: Any, *args: Any, flags: Sequence[str] = ()) -> Any:
    """Emit a call to an LLVM intrinsic."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, args, fastmath=flags)


def _define(operation: Any, emit: Callable[..., Any], *, gives_mask: bool = False) -> None:
    @type_callable(operation)
    def infer(_: Any) -> Any:
        def result(a: Any, b: Any) -> Vector | None:
            if not isinstance(a, Vector) and not isinstance(b, Vector):
                return None
            vector = first_vector(a, b)
            return Vector(types.boolean, vector.count) if gives_mask else vector

        return result

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_float = first_vector(*signature.args).is_float
        return emit(builder, is_float, *as_vectors(context, builder, args, signature.args))

    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *kinds)(lower)


def _define_arithmetic(name: str, on_floats: str, on_integers: str) -> None:
    def emit(builder: Any, is_float: bool, a: Any, b: Any) -> Any:
        return getattr(builder, on_floats if is_float else on_integers)(a, b)

    _define(getattr(operator, f"__{name}__"), emit)
    _define(getattr(operator, f"__i{name}__"), emit)


def _define_comparison(name: str, symbol: str) -> None:
    def emit(builder: Any, is_float: bool, a: Any, b: Any) -> Any:
        return (builder.fcmp_ordered if is_float else builder.icmp_signed)(symbol, a, b)

    _define(getattr(operator, name), emit, gives_mask=True)


for _names in (
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("lshift", "", "shl"),
    ("rshift", "", "ashr"),
):
    _define_arithmetic(*_names)

for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define_comparison(_name, _symbol)

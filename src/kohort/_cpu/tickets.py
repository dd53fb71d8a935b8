"""A range that several threads draw from, each value going to one of them."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from kohort._cpu.memory import intrinsic


class _SharedRange(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("shared_range", types.int64)


@register_model(_SharedRange)
class _SharedRangeModel(models.StructModel):
    def __init__(self, manager: Any, kind: _SharedRange) -> None:
        fields = [
            ("drawn", types.CPointer(types.int64)),
            ("stop", types.int64),
            ("step", types.int64),
        ]
        super().__init__(manager, kind, fields)


@intrinsic
def claimed(_: Any, tickets: Any, stop: Any, step: Any) -> Any:
    """The values of ``range(0, stop, step)`` that this thread gets to first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shared = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        shared.drawn = context.make_array(tickets)(context, builder, args[0]).data
        shared.stop, shared.step = args[1:]
        return shared._getvalue()

    return _SharedRange()(tickets, types.int64, types.int64), emit


@lower_builtin("iternext", _SharedRange)
@iternext_impl(RefType.UNTRACKED)
def _draw(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    shared = cgutils.create_struct_proxy(signature.args[0])(context, builder, value=args[0])
    ticket = builder.atomic_rmw("add", shared.drawn, shared.step.type(1), "monotonic")
    value = builder.mul(ticket, shared.step)
    result.set_valid(builder.icmp_signed("<", value, shared.stop))
    result.yield_(value)

"""Fitting wholly or not at all."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """Give an estimator its former attributes back if `fit` fails or is interrupted.

    Half of a new state, such as the new number of columns beside the old centres, would send
    kernels past the ends of their arrays.
    """

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = vars(self).copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast("Method", guarded)

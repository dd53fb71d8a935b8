"""Limited-memory BFGS (Nocedal 1980) with halving, as a generator of states.

SciPy's takes no preconditioner, and cannot hand each step to the driver.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kohort._types import Floats

_MEMORY = 8
_HALVINGS = 12
_FALLS = 4  # one short step does not mean that the descent is over


class Descent(NamedTuple):
    """A point, its cost, and the greatest relative fall of the cost in the last few steps."""

    point: Floats
    cost: float
    change: float


class _Secant(NamedTuple):
    move: Floats
    bend: Floats
    curvature: float


def _dot(a: Floats, b: Floats) -> float:
    return float(np.einsum("ij,ij->", a, b))


def _direction(gradient: Floats, secants: deque[_Secant], scales: Floats) -> Floats:
    direction, shares = -gradient, []
    for move, bend, curvature in reversed(secants):
        shares.append(_dot(move, direction) / curvature)
        direction -= shares[-1] * bend
    direction *= scales
    if secants:
        direction *= secants[-1].curvature / _dot(secants[-1].bend * scales, secants[-1].bend)
    for move, bend, curvature in secants:
        direction += (shares.pop() - _dot(bend, direction) / curvature) * move
    return direction


def descend(
    evaluate: Callable[[Floats], tuple[float, Floats]], point: Floats, scales: Floats, floor: float
) -> Iterator[Descent]:
    """Yield the start, then ever cheaper points, until no step helps or the cost is at `floor`.

    `evaluate` gives the cost and its gradient; `scales` guess at the inverse Hessian's diagonal.
    """
    secants, falls = deque[_Secant](maxlen=_MEMORY), deque([np.inf], _FALLS)
    cost, gradient = evaluate(point)
    while cost > floor:
        yield Descent(point, cost, max(falls))
        move = _direction(gradient, secants, scales)
        for _ in range(_HALVINGS):
            new_cost, new_gradient = evaluate(point + move)
            if new_cost < cost:
                break
            move /= 2
        else:
            if not secants:
                break
            secants.clear()
            continue
        bend = new_gradient - gradient
        if (curvature := _dot(move, bend)) > 0:
            secants.append(_Secant(move, bend, curvature))
        falls.append(1 - new_cost / cost)
        point, cost, gradient = point + move, new_cost, new_gradient
    yield Descent(point, cost, 0.0)

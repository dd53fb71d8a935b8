"""A model as JSON and a list of arrays, and back. Only known kinds of value can be rebuilt."""

import math
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import kohort
from kohort._types import Array
from kohort.io._checks import check_state

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def _estimator_class(name: str) -> Any:
    if name == "Pipeline":
        from sklearn.pipeline import Pipeline

        return Pipeline
    found = getattr(kohort, name) if name in kohort.__all__ else None
    return found if isinstance(found, type) and issubclass(found, BaseEstimator) else None


def encode(value: Any, arrays: list[Array], where: str) -> Any:
    """Describe a value in JSON, appending its arrays to `arrays`. `where` names it in errors."""

    def each(values: Any) -> list[Any]:
        return [encode(item, arrays, where) for item in values]

    match value:
        case np.ndarray() if value.dtype == object:
            return {"objects": each(value.ravel()), "shape": value.shape}
        case np.ndarray() | np.generic():
            arrays.append(np.asarray(value))
            return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return each(value)
        case tuple() if type(value) is tuple:
            return {"tuple": each(value)}
        case range():
            return {"range": [value.start, value.stop, value.step]}
        case dict():
            return {"dict": [each(pair) for pair in value.items()]}
        case np.random.RandomState():
            return {"RandomState": encode(value.get_state(legacy=False), arrays, where)}
        case np.random.Generator():
            return {"Generator": encode(value.bit_generator.state, arrays, where)}
        case BaseEstimator() if _estimator_class(name := type(value).__name__) is type(value):
            state = {
                key: encode(item, arrays, f"{name}.{key}") for key, item in vars(value).items()
            }
            return {"estimator": name, "attributes": state}
        case _ if hasattr(value, "__array__") or hasattr(value, "toarray"):
            plain = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
            return encode(plain, arrays, where)
    raise ValueError(
        f"Cannot save {where}: a model file holds kohort's estimators, arrays and plain values, "
        f"never code such as this {type(value).__name__}."
    )


def _bit_generator(state: Any) -> Any:
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError("unknown random generator")
    bits = getattr(np.random, state["bit_generator"])()
    bits.state = state
    return bits


def decode(node: Any, arrays: list[Array]) -> Any:
    """The value that `encode` described."""

    def each(nodes: Any) -> list[Any]:
        return [decode(item, arrays) for item in nodes]

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return each(node)
        case {"objects": items, "shape": shape}:
            return np.fromiter(each(items), object).reshape(shape)
        case {"array": int(index)}:
            return arrays[index]
        case {"scalar": int(index)}:
            return arrays[index][()]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(each(items))
        case {"range": limits}:
            return range(*limits)
        case {"dict": pairs}:
            return dict(each(pairs))
        case {"RandomState": described}:
            state = decode(described, arrays)
            generator = np.random.RandomState(_bit_generator(state))
            generator.set_state(state)
            return generator
        case {"Generator": described}:
            return np.random.Generator(_bit_generator(decode(described, arrays)))
        case {"estimator": str(name), "attributes": dict(state)} if kind := _estimator_class(name):
            # Parameters added since the file was written keep their defaults.
            estimator = kind([]) if name == "Pipeline" else kind()
            vars(estimator).update({key: decode(item, arrays) for key, item in state.items()})
            check_state(estimator)
            return estimator
    raise ValueError(f"unknown entry {str(node)[:60]!r}")

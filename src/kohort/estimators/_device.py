"""What ``device`` asks for. PyTorch is imported only once a GPU has been chosen."""

import importlib.util
import re
import sys
from typing import Any

from kohort._metrics import Metric
from kohort._types import MatrixLike


def is_tensor(X: MatrixLike) -> bool:
    """Whether `X` is one of PyTorch's tensors, which it cannot be before PyTorch is imported."""
    return isinstance(X, getattr(sys.modules.get("torch"), "Tensor", ()))


def on_host(X: MatrixLike) -> MatrixLike:
    """A tensor as an array, wherever it is. Anything else is left alone."""
    if not is_tensor(X):
        return X
    if "strided" not in str(X.layout):
        raise ValueError("Sparse tensors are not supported. Pass a SciPy matrix or X.to_dense().")
    return (X.float() if str(X.dtype) == "torch.bfloat16" else X).numpy(force=True)


def checked_card(device: Any, X: MatrixLike, metric: Metric) -> str | None:
    """The name of the GPU to compute on, or None for the CPU."""
    name = str(device)
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise ValueError(f"device must be one of 'auto', 'cpu', 'cuda', 'cuda:N'; got {device!r}.")
    home = str(X.device) if is_tensor(X) and X.is_cuda else None
    if name == "cpu" or (name == "auto" and (home is None or not isinstance(metric, str))):
        return None
    if not isinstance(metric, str):
        raise ValueError("A metric written in Python cannot run on a GPU. Use device='cpu'.")
    if not all(map(importlib.util.find_spec, ("torch", "triton"))):
        raise ValueError(
            "Computing on a GPU needs PyTorch and Triton: install kohort with its gpu extra, or "
            "use device='cpu'."
        )
    from kohort._gpu.card import find_card

    name = home if home and name in ("auto", "cuda") else name
    find_card(name)  # fail before any rows are read
    return name

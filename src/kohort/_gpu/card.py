"""Finding the card, moving arrays to and from it, and starting kernels on it."""

import os
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kohort._types import Array

_LEAST_CAPABILITY = 8, 0


def find_card(name: str) -> torch.device:
    """The card that ``"cuda"`` or ``"cuda:N"`` names. Triton's interpreter stands in for one."""
    if os.environ.get("TRITON_INTERPRET") == "1":
        return torch.device("cpu")
    count, index = torch.cuda.device_count(), torch.device(name).index
    if not torch.cuda.is_available() or (index or 0) >= count:
        raise ValueError(
            f"device={name!r} needs an NVIDIA GPU, and PyTorch {torch.__version__} finds {count}. "
            "Use device='cpu', or check the driver and that PyTorch is a CUDA build."
        )
    card = torch.device("cuda", torch.cuda.current_device() if index is None else index)
    if torch.cuda.get_device_capability(card) < _LEAST_CAPABILITY:
        raise ValueError(
            f"device={name!r} is a {torch.cuda.get_device_name(card)}, but Triton needs compute "
            "capability 8.0 or later. Use device='cpu'."
        )
    return card


def free_bytes(card: torch.device) -> float:
    """What can still be allocated, counting the memory that PyTorch holds idle."""
    if card.type == "cpu":
        return float("inf")
    idle = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
    return torch.cuda.mem_get_info(card)[0] + idle


def upload(array: Array, card: torch.device) -> Tensor:
    """A C-ordered copy on the card."""
    return torch.tensor(array.ravel(), device=card).view(array.shape)


def download(tensor: Tensor) -> Array:
    """A C-ordered copy on the host. Waits for the kernels that were started."""
    array = np.empty(tensor.shape, str(tensor.dtype).removeprefix("torch."))
    torch.from_numpy(array).copy_(tensor)
    return array


def download_all(*tensors: Tensor) -> list[Array]:
    """Copies of a few small tensors of one type, for one wait."""
    joined = download(torch.cat([tensor.ravel() for tensor in tensors]))
    parts = np.split(joined, np.cumsum([tensor.numel() for tensor in tensors[:-1]]))
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def launch(kernel: Any, grid: tuple[int, ...], first: Tensor, *args: Any, **options: Any) -> None:
    """Start a kernel on the card of its first argument, which need not be the current one."""
    with torch.cuda.device_of(first):
        kernel[grid](first, *args, enable_fp_fusion=True, **options)

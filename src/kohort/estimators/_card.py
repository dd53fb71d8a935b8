"""From what users pass to checked rows for a GPU. A tensor of floats stays where it is."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

from kohort._gpu.card import download, find_card
from kohort._gpu.pairwise import squared_lengths
from kohort._rows.card import CardRows
from kohort._types import MatrixLike
from kohort.estimators._input import SQUARABLE, checked_weights, memory_rows
from kohort.estimators._parameters import checked_threads


def _is_usable_in_place(X: MatrixLike, card: torch.device) -> bool:
    if not isinstance(X, torch.Tensor) or X.device != card or X.layout != torch.strided:
        return False
    return X.is_floating_point() and X.ndim == 2 and X.numel() > 0


def card_rows(X: MatrixLike, sample_weight: MatrixLike, device: str, **options: Any) -> CardRows:
    """`options` go to `memory_rows`, which names the fault in a tensor that has one."""
    card = find_card(device)
    if sparse.issparse(X):
        raise ValueError("Sparse rows cannot go to a GPU. Use device='cpu', or pass X.toarray().")
    if _is_usable_in_place(X, card):
        X = X.detach().resolve_neg().contiguous()
        X = X if X.dtype in (torch.float16, torch.float32, torch.float64) else X.float()
        magnitude = float(abs(download(torch.stack(X.aminmax()))).max())
        is_sound = SQUARABLE[0] <= magnitude <= SQUARABLE[1]
        if is_sound and (options["metric"] != "cosine" or squared_lengths(X).all()):
            dtype = np.dtype(np.float32 if X.dtype == torch.float32 else np.float64)
            weights = checked_weights(sample_weight, len(X))
            return CardRows(X, weights, dtype, magnitude, checked_threads(options["n_jobs"]), card)
    rows = memory_rows(X, sample_weight, **options)
    return CardRows(rows.X, rows.weights, rows.dtype, rows.magnitude, rows.threads, card)

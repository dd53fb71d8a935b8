"""Rows whose passes run on a GPU: one shard there if it fits, and otherwise a stream of them."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kohort._gpu.card import download, free_bytes, upload
from kohort._gpu.shard import MOST_ROWS, CardShard, working_bytes
from kohort._rows.base import Rows
from kohort._rows.disk import DiskRows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Matrix

BLOCK_VALUES = 1 << 26
_USABLE = 0.9  # of the free memory; the rest is for centres, sums and fragments


class CardRows(MemoryRows):
    """Checked rows, in an array or in a tensor on `card`. Each is copied across only if needed."""

    def __init__(
        self,
        source: Floats | Tensor,
        weights: Floats | None,
        dtype: np.dtype[Any],
        magnitude: float,
        threads: int,
        card: torch.device,
    ) -> None:
        self.source, self.weights, self.dtype, self.card = source, weights, dtype, card
        self.shape = source.shape[0], source.shape[1]
        self.magnitude, self.threads = magnitude, threads
        self._host_type = np.dtype(np.float64 if source.itemsize == 8 else np.float32)

    @functools.cached_property
    def X(self) -> Floats:  # type: ignore[override]
        """The rows on the host, for the steps that are not passes."""
        X = download(self.source) if isinstance(self.source, Tensor) else self.source
        return X.astype(self._host_type, copy=False)

    @functools.cached_property
    def shard(self) -> CardShard:  # type: ignore[override]
        X = self.source if isinstance(self.source, Tensor) else upload(self.source, self.card)
        return CardShard(X, self.weights, self.magnitude)

    def like(self, X: "Matrix | Tensor", weights: Floats | None) -> "CardRows":
        return CardRows(X, weights, self.dtype, self.magnitude, self.threads, self.card)

    def streamed_if_large(self) -> Rows:
        """These rows if the card has room for them and their memos, or else blocks of them."""
        (n, d), source = self.shape, self.source
        needed = working_bytes(n, d) + (0 if isinstance(source, Tensor) else source.nbytes)
        if n <= MOST_ROWS and needed <= _USABLE * free_bytes(self.card):
            return self
        size = 16 * max(BLOCK_VALUES // (16 * max(d, 16)), 1)
        return DiskRows(
            lambda _: (source[first : first + size] for first in range(0, n, size)),
            self.shape,
            self._host_type,
            self.weights,
            lambda block: self.like(block.X, block.weights),
        )

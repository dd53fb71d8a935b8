"""Categories as indicator columns, so that averaging finds the commonest of each."""

import numpy as np

from kohort._memory import require_memory
from kohort._rows.base import Rows, as_points
from kohort._rows.memory import MemoryRows
from kohort._types import Floats


class Indicators:
    """`rows` and `codebook` with a 0-or-1 column for each value of each of their columns.

    A mean equals none of its rows' values, so a map cannot learn under the Hamming distance itself.
    Between indicators, the squared Euclidean distance is proportional to it.
    """

    def __init__(self, rows: Rows, codebook: Floats) -> None:
        local = rows.in_memory()
        both = np.r_[as_points(local.X), codebook]
        self.values = [np.unique(column) for column in both.T]
        require_memory(
            8 * len(both) * sum(map(len, self.values)),
            "A map of so many distinct values under metric='hamming'",
            "That metric is for categories; choose another for measurements.",
        )
        columns = zip(both.T, self.values, strict=True)
        flags = np.hstack([column[:, None] == values for column, values in columns])
        self.rows = MemoryRows(
            flags[: len(rows)].astype(np.float32), local.weights, np.dtype("f4"), 1, local.threads
        )
        self.codebook = flags[len(rows) :].astype(np.float64)

    def commonest(self, codebook: Floats) -> Floats:
        """A trained codebook in the original columns."""
        parts = np.split(codebook, np.cumsum([len(values) for values in self.values[:-1]]), axis=1)
        columns = zip(parts, self.values, strict=True)
        return np.column_stack([values[part.argmax(axis=1)] for part, values in columns])

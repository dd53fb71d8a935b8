"""From a table to the matrix that is clustered."""

from typing import Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin

from kohort._types import Floats

_GAPS = ["", "NA", "N/A", "NaN", "nan", "null", "NULL"]


def numeric_columns(table: pl.DataFrame) -> pl.DataFrame:
    """The columns whose every cell is a number or a gap, as floats with nulls for gaps."""
    found = []
    for column in table:
        if column.dtype == pl.String:
            column = column.str.strip_chars().replace(_GAPS, None)
        elif not column.dtype.is_numeric():
            continue
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.null_count() == column.null_count() < len(column):
            found.append(numbers.fill_nan(None))
    return pl.DataFrame(found)


class Preparation(TransformerMixin, BaseEstimator):
    """Keep a table's varying numeric columns, fill gaps with medians, and standardise."""

    def fit(self, table: pl.DataFrame, y: object = None) -> Self:
        """Choose the columns and measure them."""
        varying = [
            column for column in numeric_columns(table) if column.drop_nulls().n_unique() > 1
        ]
        if not varying:
            raise ValueError("The table has no numeric column that varies.")
        self.columns_ = [column.name for column in varying]
        self.gaps_ = [column.null_count() for column in varying]
        self.medians_ = np.array([column.median() for column in varying])
        self.means_ = np.array([column.mean() for column in varying])
        self.scales_ = np.array([column.std(ddof=0) for column in varying])
        return self

    def transform(self, table: pl.DataFrame) -> Floats:
        """The matrix to cluster."""
        X = numeric_columns(table).select(self.columns_).to_numpy(order="c")
        prepared: Floats = (np.where(np.isnan(X), self.medians_, X) - self.means_) / self.scales_
        return prepared

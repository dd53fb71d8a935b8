"""From a table to the matrix that is clustered, with a record of each decision."""

from kohort.preparation.columns import Column
from kohort.preparation.transformer import Preparation

__all__ = ["Column", "Preparation"]

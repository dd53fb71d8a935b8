"""Which search suits a shape. The limits are measured; each search's labels are the same."""

from typing import TypeAlias

import numpy as np

from kohort._cpu.descent import is_brief
from kohort._cpu.exact import PlainSearch, label_type
from kohort._cpu.grid import fit_grid
from kohort._cpu.nearest.lane_search import LaneSearch
from kohort._cpu.nearest.panel_search import PanelSearch
from kohort._cpu.nearest.row_search import RowSearch
from kohort._cpu.nearest.sorted_search import SortedSearch
from kohort._types import Floats

Search: TypeAlias = PlainSearch | LaneSearch | PanelSearch | RowSearch

_PLAIN_PAIRS = 4_000
_PLAIN_PAIRS_ONCE = 60_000
_BATCH_ROWS = 4096
_BATCH_GRID_ROWS = 32
_LONG_ROW = 512
_SORTED_CENTRES = 32
_SORTED_COLUMNS = 96
_SORTED_VALUES = 16_384


def for_one_pass(X: Floats, threads: int, k: int) -> Search:
    """A search that keeps nothing."""
    if len(X) * k < _PLAIN_PAIRS_ONCE or len(X) < 16:
        return PlainSearch(X, threads, k)
    with np.errstate(all="ignore"):  # the rows may not have been scanned for NaN
        return LaneSearch(X, threads, k, repeated=False)


def _kind(X: Floats, k: int, is_fleeting: bool) -> type[Search]:
    n, d = X.shape
    if n * k < _PLAIN_PAIRS:
        return PlainSearch
    if is_fleeting or is_brief(X, k):
        return LaneSearch
    if d >= _LONG_ROW and 8 * k <= d:
        return RowSearch
    if k <= _SORTED_CENTRES:
        return LaneSearch
    return SortedSearch if d <= _SORTED_COLUMNS or k * d <= _SORTED_VALUES else PanelSearch


def still_suits(search: Search, k: int, is_fleeting: bool) -> bool:
    """Whether the last pass's search should serve for `k` centres."""
    if isinstance(search, PanelSearch | RowSearch):
        return search.k == k
    kind = _kind(search.X, k, is_fleeting)
    return isinstance(search, kind) and search.labels.dtype == label_type(k)


def for_passes(X: Floats, threads: int, centres: Floats, is_fleeting: bool) -> Search:
    """A search that learns from pass to pass: little, if the rows are fleeting."""
    n, k = len(X), len(centres)
    kind = _kind(X, k, is_fleeting)
    if kind is PanelSearch or kind is RowSearch:
        return kind(X, threads, centres)
    if kind is PlainSearch or kind is SortedSearch:
        return kind(X, threads, k)
    is_batch = is_fleeting and n <= _BATCH_ROWS
    grid = fit_grid(X[:: n // _BATCH_GRID_ROWS | 1] if is_batch else X)
    return LaneSearch(X, threads, k, repeated=is_batch or not is_fleeting, grid=grid)

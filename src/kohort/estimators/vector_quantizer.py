"""The vector quantizer."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted

from kohort._types import Array, Integers, MatrixLike, Seed
from kohort.estimators._codebook import encode, learn_codebook, real_array
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import match_columns
from kohort.estimators._parameters import checked_threads, generator, whole_number


class _Codes(np.ndarray[Any, Any]):
    """Codes of blocks, which remember how far the last blocks overhang. Copies forget."""

    source_shape: tuple[int, ...] | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]


def _grid(shape: Sequence[int], block: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-length // side) for length, side in zip(shape, block, strict=False))


def _cut(X: Array, block: tuple[int, ...]) -> Array:
    """The grid of blocks, then the axes of one block. Edges are repeated to fill the last."""
    n, grid = len(block), _grid(X.shape, block)
    overhang = [(0, -length % side) for length, side in zip(X.shape, block, strict=False)]
    X = np.pad(X, overhang + [(0, 0)] * (X.ndim - n), mode="edge")
    X = X.reshape(*np.column_stack([grid, block]).ravel(), *X.shape[n:])
    return np.moveaxis(X, range(0, 2 * n, 2), range(n))


def _join(blocks: Array, n: int) -> Array:
    lengths = np.multiply(blocks.shape[:n], blocks.shape[n : 2 * n])
    return np.moveaxis(blocks, range(n), range(0, 2 * n, 2)).reshape(
        *lengths, *blocks.shape[2 * n :]
    )


class VectorQuantizer(BaseEstimator):
    """Compression by a k-means codebook (Linde, Buzo & Gray 1980).

    Parameters
    ----------
    n_codes : int, default=256
        The most codes. Data with no more distinct vectors than this is kept exactly.
    block : int or tuple of int, optional
        Code tiles of this shape, cut along the first axes; further axes, such as colour, belong to
        the tile. A number is a square tile, or a run of a signal with one axis. By default the
        vectors lie along the last axis: the rows of a table, the pixels of a colour image.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.

    Attributes
    ----------
    codebook_ : ndarray of shape (n_codes, n_values)
        The flattened codes, in the type of the data: those of integers are rounded.
    rate_ : int
        The bits for each vector: ``ceil(log2(len(codebook_)))``.
    distortion_ : float
        The mean squared Euclidean error for each vector of the fitted data.
    shape_, block_ : tuple of int
        The shapes of the fitted data and of a tile.

    Examples
    --------
    >>> from kohort import VectorQuantizer
    >>> signal = [0, 1, 10, 11, 2, 1, 10, 13]
    >>> coder = VectorQuantizer(2, block=2, random_state=0).fit(signal)
    >>> coder.encode(signal).tolist(), coder.rate_, coder.distortion_
    ([0, 1, 0, 1], 1, 1.0)
    >>> coder.decode([1, 0]).tolist()
    [10, 12, 1, 1]
    """

    def __init__(
        self,
        n_codes: int = 256,
        block: int | Sequence[int] | None = None,
        *,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_codes = n_codes
        self.block = block
        self.random_state = random_state
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Learn the codebook from an array."""
        k, rng = whole_number("n_codes", self.n_codes), generator(self.random_state)
        array = self._array(X, reset=True)
        self.shape_, self.block_ = array.shape, self._block(array.shape)
        vectors = self._vectors(array)[0]
        self.codebook_ = learn_codebook(vectors, k, rng, checked_threads(self.n_jobs), "X")
        self.rate_ = math.ceil(math.log2(len(self.codebook_)))
        self.distortion_ = self._encode(array)[1]
        return self

    def encode(self, X: MatrixLike) -> Integers:
        """The index of each vector's nearest code, arranged as the vectors are."""
        check_is_fitted(self)
        return self._encode(self._array(X, reset=False))[0]

    def distortion(self, X: MatrixLike) -> float:
        """The mean squared Euclidean error for each vector of `X`."""
        check_is_fitted(self)
        return self._encode(self._array(X, reset=False))[1]

    def decode(self, codes: MatrixLike, shape: Sequence[int] | None = None) -> Array:
        """The array that `codes` stand for.

        Blocks that overhang are cut back to `shape`. By default that is the shape which `encode`
        was given; for codes that were stored, it is the fitted shape if that suits them.
        """
        check_is_fitted(self)
        shape = getattr(codes, "source_shape", None) if shape is None else shape
        codes, k, block = np.asarray(codes), len(self.codebook_), self.block_
        if codes.dtype.kind not in "iu" or not ((codes >= 0) & (codes < k)).all():
            raise ValueError(f"codes must be whole numbers from 0 to {k - 1}.")
        if not block:
            return self.codebook_[codes]
        if codes.ndim != len(block) or (shape is not None and _grid(shape, block) != codes.shape):
            raise ValueError(
                f"codes of shape {codes.shape} are not the grid of {block} blocks"
                + ("." if shape is None else f" over the shape {tuple(shape)}.")
            )
        if shape is None and _grid(self.shape_, block) == codes.shape:
            shape = self.shape_
        tiles = self.codebook_.reshape(k, *block, *self.shape_[len(block) :])
        whole = _join(tiles[codes], len(block))
        return whole if shape is None else whole[tuple(map(slice, shape[: len(block)]))]

    def _array(self, X: MatrixLike, *, reset: bool) -> Array:
        if np.ma.is_masked(X) or (self.block is not None if reset else self.block_):
            return real_array(X, "X")
        if np.shape(X) and len(np.shape(X)) == 1:
            raise ValueError(
                "X has one axis. Reshape your data into rows, or give block=1 to code a signal "
                "sample by sample."
            )
        array = check_array(X, allow_nd=True, ensure_all_finite=False, input_name="X")
        width = array.shape[-1]
        match_columns(self, X if array.ndim == 2 else np.empty((1, width)), width, reset=reset)
        return real_array(array, "X")

    def _block(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self.block is None:
            return ()
        sides: Any = (
            [self.block] * min(2, len(shape)) if isinstance(self.block, Integral) else self.block
        )
        block = tuple(whole_number("block", side) for side in np.ravel(sides).tolist())
        if not 0 < len(block) <= len(shape) or np.greater(block, shape[: len(block)]).any():
            raise ValueError(f"block={self.block} does not fit into X, of shape {shape}.")
        return block

    def _vectors(self, X: Array) -> tuple[Array, tuple[int, ...]]:
        """The vectors as rows, and their arrangement."""
        n = len(self.block_)
        if not n:
            return X.reshape(-1, X.shape[-1]), X.shape[:-1]
        if X.ndim != len(self.shape_) or X.shape[n:] != self.shape_[n:]:
            raise ValueError(
                f"X has shape {X.shape}, but the codebook was fitted to {self.shape_}: only the "
                f"first {n} axes may differ."
            )
        grid = _grid(X.shape, self.block_)
        return _cut(X, self.block_).reshape(math.prod(grid), -1), grid

    def _encode(self, X: Array) -> tuple[Integers, float]:
        vectors, grid = self._vectors(X)
        flat, error = encode(vectors, self.codebook_, checked_threads(self.n_jobs), "X")
        codes = flat.reshape(grid)
        if self.block_:
            codes = remembering = codes.view(_Codes)
            remembering.source_shape = X.shape
        if vectors.size > X.size:  # the overhang is no part of the error
            error = float(np.square(np.subtract(self.decode(codes), X, dtype=float)).sum())
        return codes, error / len(vectors)

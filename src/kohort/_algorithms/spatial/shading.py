"""Smooth shading across an image: the bias field (after Van Leemput et al. 1999).

The field is a polynomial in the coordinates, which either adds to the pixels or is the logarithm
of a gain on them. It starts from the differences between nearby pixels, which need no segments, so
it cannot swallow their contrast. EM then refines it together with a mixture.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from kohort._algorithms import mixture_starts
from kohort._algorithms.mixture import expectation_maximisation
from kohort._algorithms.spatial.methods import matrix_rows, rough_centres
from kohort._algorithms.spatial.noise import flat_windows, some_positions
from kohort._cpu.stencil import Stencil
from kohort._types import Floats, Integers

# A freer field always fits better, by soaking up real structure. So each degree must raise the mean
# log likelihood by its price.
_PRICES = 0.0, 0.01, 0.2, 0.35
_SAMPLE = 16_000
_PAIRS = 4000
_INTERIOR = 0.4
_REWEIGHTINGS = 12
_ITERATIONS = 15
_LEAST_DEVIATION = 0.005  # of the band's own


class Field(NamedTuple):
    """A column of coefficients for each band, and a row for each of the Legendre `terms`."""

    terms: Integers
    coefficients: Floats
    is_gain: bool
    score: float = -np.inf

    def at(self, stencil: Stencil) -> Floats:
        """The field at every pixel of the mask, with a mean of 0."""
        shape, top = stencil.mask.shape, len(_PRICES) - 1
        columns = []
        for coefficients in self.coefficients.T:
            values = np.zeros((top + 1,) * len(shape), np.float32)
            values[tuple(self.terms.T)] = coefficients
            for length in shape:
                polynomials = legvander(np.linspace(-1, 1, length), top).astype(np.float32)
                values = np.einsum("a...,ia->...i", values, polynomials)
            inside = values[stencil.mask]
            columns.append(inside - np.float32(inside.mean(dtype=float)))
        return np.stack(columns, axis=1)


def without(X: Floats, field: Floats, *, is_gain: bool) -> Floats:
    """The pixels as they would be in even light."""
    return X * np.exp(-field.clip(-10, 10)) if is_gain else X - field


def _terms(ndim: int, degree: int) -> Integers:
    powers = np.array(list(itertools.product(range(degree + 1), repeat=ndim)))
    return powers[(powers.sum(axis=1) > 0) & (powers.sum(axis=1) <= degree)]


def _basis(stencil: Stencil, coordinates: Integers, terms: Integers) -> Floats:
    basis = np.ones((coordinates.shape[1], len(terms)))
    for indices, length, powers in zip(coordinates, stencil.mask.shape, terms.T, strict=True):
        basis *= legvander(np.linspace(-1, 1, length), len(_PRICES) - 1)[:, powers][indices]
    return basis


def _solve(basis: Floats, weights: Floats, pulls: Floats) -> Floats:
    """Least squares for each band; `pulls` are the targets times their `weights`."""
    normal = np.stack([(basis.T * own) @ basis for own in weights.T])
    return (np.linalg.pinv(normal, 1e-10, hermitian=True) @ (pulls.T @ basis)[..., None])[..., 0].T


class _Evidence:
    """Pixels well inside their segments, where none is a mix of two, and pairs of nearby pixels."""

    def __init__(
        self, stencil: Stencil, planes: Floats, zero: Floats, rng: np.random.Generator
    ) -> None:
        self.stencil, positions = stencil, some_positions(stencil, _SAMPLE, rng)
        windows = flat_windows(stencil, positions)
        roughness = sum((np.ptp(plane[windows], axis=1) for plane in planes), np.zeros(len(windows)))
        if np.count_nonzero(roughness) > 100:  # a flat fill, or saturation, shows no shading
            smooth = roughness <= np.quantile(roughness[roughness > 0], _INTERIOR)
            inner = windows[smooth & (roughness > 0), windows.shape[1] // 2]
        else:
            inner = positions
        self.X, self.where = planes[:, inner].T - zero, stencil.coordinates(inner)

        near, ends = inner[:: 1 + len(inner) // _PAIRS], []
        for axis, length in enumerate(stencil.mask.shape):
            lag = max(1, length // 24)
            starts = near[stencil.coordinates(near)[axis] + lag < length]
            pairs = np.stack([starts, starts + lag * stencil.strides[axis]])
            ends.append(pairs[:, stencil.inside[pairs[1]]])
        self.pairs = np.hstack(ends)
        first, second = (planes[:, end].T - zero for end in self.pairs)
        self.steps, self.levels = second - first, (first + second) / 2

    def from_pairs(self, terms: Integers, *, is_gain: bool) -> Floats:
        """The field whose slopes match the pairs, with those across an edge as outliers."""
        first, second = (_basis(self.stencil, self.stencil.coordinates(end), terms) for end in self.pairs)
        slopes, gains = second - first, self.levels if is_gain else np.ones(self.levels.shape)
        coefficients = np.zeros((len(terms), self.X.shape[1]))
        for _ in range(_REWEIGHTINGS if len(slopes) and len(terms) else 0):
            errors = np.square(self.steps - gains * (slopes @ coefficients)).sum(axis=1)
            usual = max(float(np.median(errors)), errors.mean() * 1e-4, 1e-30)
            trust = (1 + errors[:, None] / (3 * usual)) ** -2
            coefficients = _solve(slopes, trust * gains**2, trust * gains * self.steps)
        return coefficients

    def fit(self, k: int, degree: int, rng: np.random.Generator, *, is_gain: bool) -> Field:
        """The likeliest field of one kind."""
        terms = _terms(self.stencil.mask.ndim, degree)
        coefficients = self.from_pairs(terms, is_gain=is_gain)
        basis = _basis(self.stencil, self.where, terms)
        basis -= basis.mean(axis=0)
        spread = self.X.std(axis=0)
        spread[spread == 0] = 1
        origin, floor, mixture = self.X.mean(axis=0), _LEAST_DEVIATION**2, None
        for _ in range(_ITERATIONS):
            even = without(self.X, basis @ coefficients, is_gain=is_gain)
            rows = matrix_rows((even - origin) / spread, 1)
            if mixture is None:
                given = mixture_starts.Given(None, rough_centres(rows, k, rng), None)
                k = len(given.means)
                mixture = mixture_starts.start(rows, k, "diag", floor, "kmeans", given, rng, refine=False)
            state = next(expectation_maximisation(rows, mixture, floor))
            mixture = state.updated
            if degree:
                shares = rows.shard.posterior(mixture.gaussians, "responsibilities")
                means = origin + spread * mixture.means
                gains = means if is_gain else np.ones(means.shape)
                pulls = gains / mixture.covariances
                residuals = even * (shares @ pulls) - shares @ (pulls * means)
                # The segments' levels are free too, or a field that follows them would crawl.
                step = _solve(np.c_[basis, shares], shares @ (pulls * gains), residuals)
                coefficients = coefficients + step[: len(terms)]
        chance = len(terms) * np.log(len(basis)) / len(basis)
        return Field(terms, coefficients, is_gain, -state.cost / len(spread) - _PRICES[degree] - chance)


def fit_field(
    stencil: Stencil, planes: Floats, zero: Floats, k: int, rng: np.random.Generator
) -> Field:
    """The best field of any degree and kind, or one without terms. `zero` is where black lies."""
    evidence = _Evidence(stencil, planes, zero, rng)
    is_light = (evidence.X > -0.1 * evidence.X.max(axis=0)).mean() > 0.99
    kinds = itertools.product(range(1, len(_PRICES)), (False, True) if is_light else (False,))
    fields = (evidence.fit(k, degree, rng, is_gain=is_gain) for degree, is_gain in [(0, False), *kinds])
    return max(fields, key=lambda field: field.score)

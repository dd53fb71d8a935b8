"""Smooth shading across an image: the bias field (after Van Leemput et al. 1999).

The field is a polynomial in the coordinates, which either adds to the pixels or is the logarithm
of a gain on them. It starts from the differences between nearby pixels, which need no segments, so
it cannot swallow their contrast. EM then refines it together with a mixture.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from kohort._algorithms.covariances import Floor
from kohort._algorithms.mixture import Mixture, expectation_maximisation
from kohort._algorithms.spatial.methods import Pixels, matrix_rows, mixture_around, rough_centres
from kohort._algorithms.spatial.noise import flat_windows, some_positions
from kohort._algorithms.spatial.smoothing import denoise
from kohort._cpu.stencil import Stencil
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

# A freer field always fits better, by soaking up real structure. So each degree must raise the mean
# log likelihood by its price.
_PRICES = 0.02, 0.25, 0.4
_OFFSET_PRICE = 0.1  # one segment alone fits either kind, and uneven light multiplies
_DEGREE = len(_PRICES)
_SAMPLE = 16_000
_PAIRS = 4000
_LAGS_ACROSS = 24
_INTERIOR = 0.4
_FEWEST = 100
_PIXELS_PER_TERM = 10
_REWEIGHTINGS = 12
_TRIAL = 4
_ITERATIONS = 8
_FLOOR = Floor(0.005**2)  # of a band's variance


class Field(NamedTuple):
    """A column of coefficients for each band, and a row for each of the Legendre `terms`."""

    terms: Integers
    coefficients: Floats
    is_gain: bool
    score: float

    def at(self, stencil: Stencil) -> Floats:
        """The field at every pixel of the mask, with a mean of 0."""
        shape, columns = stencil.mask.shape, []
        for coefficients in self.coefficients.T:
            values = np.zeros((_DEGREE + 1,) * len(shape), np.float32)
            values[tuple(self.terms.T)] = coefficients
            for length in shape:
                polynomials = legvander(np.linspace(-1, 1, length), _DEGREE).astype(np.float32)
                values = np.einsum("a...,ia->...i", values, polynomials)
            inside = values[stencil.mask]
            columns.append(inside - np.float32(inside.mean(dtype=float)))
        return np.stack(columns, axis=1)


def without(X: Floats, field: Floats, *, is_gain: bool) -> Floats:
    """The pixels as they would be in even light."""
    return X * np.exp(-field.clip(-10, 10)) if is_gain else X - field


class _State(NamedTuple):
    coefficients: Floats
    mixture: Mixture
    cost: float


def _terms(ndim: int) -> Integers:
    """The powers along each axis, by rising degree and without the constant."""
    powers = sorted(itertools.product(range(_DEGREE + 1), repeat=ndim), key=sum)
    return np.array([term for term in powers if 0 < sum(term) <= _DEGREE])


def _basis(stencil: Stencil, positions: Integers, terms: Integers) -> Floats:
    basis, coordinates = np.ones((len(positions), len(terms))), stencil.coordinates(positions)
    for indices, length, powers in zip(coordinates, stencil.mask.shape, terms.T, strict=True):
        basis *= legvander(np.linspace(-1, 1, length), _DEGREE)[:, powers][indices]
    return basis


def _solve(basis: Floats, weights: Floats, pulls: Floats) -> Floats:
    """Least squares for each band; `pulls` are the targets times their `weights`."""
    normal = np.stack([(basis.T * own) @ basis for own in weights.T])
    return (np.linalg.pinv(normal, 1e-10, hermitian=True) @ (pulls.T @ basis)[..., None])[..., 0].T


def _interior(pixels: Pixels, positions: Integers) -> Integers:
    """Those of some pixels that lie well inside a segment, where none is a mix of two."""
    planes, windows = pixels.planes, flat_windows(pixels.stencil, positions)
    roughness = sum((np.ptp(plane[windows], axis=1) for plane in planes), np.zeros(len(windows)))
    varied = roughness > 0  # a flat fill, or saturation, shows no shading
    if varied.sum() < _FEWEST:
        return positions
    middles, roughness = windows[varied, windows.shape[1] // 2], roughness[varied]
    labels = matrix_rows(planes[:, middles].T, 1).shard.nearest(pixels.centres, "euclidean")
    limits = np.zeros(len(pixels.centres))
    for label in np.unique(labels):  # or the darkest segment, being the smoothest, is all there is
        limits[label] = np.quantile(roughness[labels == label], _INTERIOR)
    return middles[roughness <= limits[labels]]


def _nearby_pairs(stencil: Stencil, positions: Integers) -> Integers:
    pairs = []
    for axis, length in enumerate(stencil.mask.shape):
        lag = max(1, length // _LAGS_ACROSS)
        starts = positions[stencil.coordinates(positions)[axis] + lag < length]
        ends = starts + lag * stencil.strides[axis]
        pairs.append(np.stack([starts, ends])[:, stencil.inside[ends]])
    return np.hstack(pairs)


class _Evidence:
    """A sample of interior pixels, and one of pairs of nearby pixels."""

    def __init__(self, pixels: Pixels, zero: Floats, rng: np.random.Generator) -> None:
        stencil, planes = pixels.stencil, pixels.planes
        self.terms = _terms(stencil.mask.ndim)
        inner = _interior(pixels, some_positions(stencil, _SAMPLE, rng))
        self.X, self.basis = planes[:, inner].T - zero, _basis(stencil, inner, self.terms)
        self.basis -= self.basis.mean(axis=0)
        self.origin, self.spread = self.X.mean(axis=0), self.X.std(axis=0)
        self.spread[self.spread == 0] = 1

        pairs = _nearby_pairs(stencil, some_positions(stencil, _PAIRS, rng))
        pairs = pairs[:, (planes[:, pairs[0]] != planes[:, pairs[1]]).any(axis=0)]
        first, second = (planes[:, end].T - zero for end in pairs)
        self.steps, self.levels = second - first, (first + second) / 2
        self.slopes = _basis(stencil, pairs[1], self.terms) - _basis(stencil, pairs[0], self.terms)

    def from_pairs(self, count: int, *, is_gain: bool) -> Floats:
        """The first `count` coefficients by the pairs, with those across an edge as outliers."""
        slopes, gains = (
            self.slopes[:, :count],
            self.levels if is_gain else np.ones_like(self.levels),
        )
        coefficients = np.zeros((count, self.X.shape[1]))
        for _ in range(_REWEIGHTINGS if slopes.size else 0):
            errors = np.square(self.steps - gains * (slopes @ coefficients)).sum(axis=1)
            usual = max(float(np.median(errors)), errors.mean() * 1e-4, 1e-30)
            trust = (1 + errors[:, None] / (3 * usual)) ** -2
            coefficients = _solve(slopes, trust * gains**2, trust * gains * self.steps)
        return coefficients

    def even(self, coefficients: Floats, *, is_gain: bool) -> MemoryRows:
        """The pixels without a field, standardised."""
        X = without(self.X, self.basis[:, : len(coefficients)] @ coefficients, is_gain=is_gain)
        return matrix_rows((X - self.origin) / self.spread, 1)

    def start(self, count: int, k: int, rng: np.random.Generator, *, is_gain: bool) -> _State:
        """The field of the pairs, and a mixture for it."""
        coefficients = self.from_pairs(count, is_gain=is_gain)
        rows = self.even(coefficients, is_gain=is_gain)
        mixture = mixture_around(rows, rough_centres(rows, k, rng), "diag", _FLOOR, rng)
        return _State(coefficients, mixture, np.inf)

    def refined(self, state: _State, iterations: int, *, is_gain: bool) -> _State:
        """Alternate a step of EM with a Gauss-Newton step of the field."""
        coefficients, mixture, cost = state
        for _ in range(iterations):
            rows = self.even(coefficients, is_gain=is_gain)
            cost, mixture, _ = next(expectation_maximisation(rows, mixture, _FLOOR))
            shares = rows.shard.posterior(mixture.gaussians, "responsibilities")
            gains = self.origin + self.spread * mixture.means if is_gain else 1
            pulls = gains / self.spread / mixture.covariances
            residuals = rows.X * (shares @ pulls) - shares @ (pulls * mixture.means)
            # The segments' levels are free too, or a field that follows them would crawl.
            basis = np.hstack([self.basis[:, : len(coefficients)], shares])
            step = _solve(basis, shares @ (pulls * gains / self.spread), residuals)
            coefficients = coefficients + step[: len(coefficients)]
        return _State(coefficients, mixture, cost)

    def fields(self, flat: _State, rng: np.random.Generator, *, is_gain: bool) -> Iterator[Field]:
        """A field of each degree, from the pairs or from the degree before."""
        state, (n, bands), k = flat, self.X.shape, len(flat.mixture.means)
        for degree, price in enumerate(_PRICES, 1):
            count = int((self.terms.sum(axis=1) <= degree).sum())
            if n < _PIXELS_PER_TERM * count:
                return
            padded = np.pad(state.coefficients, [(0, count - len(state.coefficients)), (0, 0)])
            starts = state._replace(coefficients=padded), self.start(count, k, rng, is_gain=is_gain)
            trials = (self.refined(start, _TRIAL, is_gain=is_gain) for start in starts)
            state = self.refined(
                min(trials, key=lambda trial: trial.cost), _ITERATIONS, is_gain=is_gain
            )
            gained = (flat.cost - state.cost) / bands - count * np.log(n) / n
            yield Field(self.terms[:count], state.coefficients, is_gain, gained - price)


def fit_field(pixels: Pixels, zero: Floats, rng: np.random.Generator) -> Field:
    """The best field of any degree and kind, or one without terms. `zero` is where black lies."""
    smooth = denoise(pixels.stencil, pixels.planes, pixels.weight, pixels.centres)
    evidence, k = _Evidence(pixels._replace(planes=smooth), zero, rng), len(pixels.centres)
    flat = evidence.refined(
        evidence.start(0, k, rng, is_gain=False), 2 * _ITERATIONS, is_gain=False
    )
    fields = [Field(evidence.terms[:0], flat.coefficients, False, 0.0)]
    offsets = evidence.fields(flat, rng, is_gain=False)
    if (evidence.X + evidence.X.max(axis=0) / 10 > 0).mean() > 0.99:  # the pixels could be light
        fields += (field._replace(score=field.score - _OFFSET_PRICE) for field in offsets)
        fields += evidence.fields(flat, rng, is_gain=True)
    else:
        fields += offsets
    return max(fields, key=lambda field: field.score)

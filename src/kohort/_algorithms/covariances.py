"""The four forms of a mixture's covariances, their floor, and their Cholesky factors."""

from typing import NamedTuple

import numpy as np

from kohort._algorithms.sampling import sample
from kohort._cpu.cholesky import inverse_factor
from kohort._passes import GaussianSums
from kohort._rows.base import Rows
from kohort._types import Floats

FORMS = ("full", "tied", "diag", "spherical")
_RIDGE = 1e-6  # of a component's own variance: columns may be collinear
_FLOOR = 1e-10  # of the variance within all components: one may collapse
_STEP_SHARE = 1e-3  # of the squared step between a column's values: many rows may share one
_STEP_ROWS = 1024
_STEP_VALUES = 1 << 17
_LEAST_VARIANCE = 1e-290
_SINGULAR = (
    "Fitting the mixture model failed because some components have ill-defined empirical "
    "covariance: their rows are too few, equal or collinear for this reg_covar. Raise it, or leave "
    "it at 'auto'."
)


class Floor(NamedTuple):
    """What keeps variances above 0: a number `added` to each, or else bounds from the data."""

    added: float | None
    steps: Floats | float = 0.0
    """The least difference between unequal values in each column."""


def floor_for(rows: Rows, reg_covar: float | None) -> Floor:
    """The given number, or the steps in a sample of the rows."""
    if reg_covar is not None:
        return Floor(reg_covar)
    size = min(_STEP_ROWS, _STEP_VALUES // rows.shape[1] + 64)
    pool = sample(rows, size, np.random.default_rng(0))
    counted = np.arange(len(pool)) if pool.weights is None else np.flatnonzero(pool.weights)
    gaps = np.diff(np.sort(pool.take(counted).T.copy()))
    steps = np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf)
    return Floor(None, np.where(steps < np.inf, steps, 0))


def has_matrices(form: str) -> bool:
    """Whether columns may covary."""
    return form in ("full", "tied")


def shape_of(form: str, k: int, d: int) -> tuple[int, ...]:
    """The shape of the covariances, as scikit-learn has them."""
    return {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[form]


def free_parameters(form: str, k: int, d: int) -> int:
    """How many numbers define the covariances."""
    triangle = d * (d + 1) // 2
    return {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}[form]


def for_each_component(values: Floats, form: str, k: int, d: int) -> Floats:
    """Covariances or factors of any form, as a matrix or a diagonal for each component."""
    values = values[:, None] if form == "spherical" else values
    return np.broadcast_to(values, (k, d, d) if has_matrices(form) else (k, d))


def _least_variances(within: Floats, sums: GaussianSums, steps: Floats | float) -> Floats:
    """One for each column. It scales with the column, wherever that varies at all."""
    shares, means = sums.weights / sums.weights.sum(), sums.means
    centre = np.einsum("j,jc->c", shares, means - means[0])
    between = np.einsum("j,jc->c", shares, (means - means[0] - centre) ** 2)
    rounding = (np.finfo(float).eps * abs(means[shares > 0]).max(axis=0)) ** 2 + _LEAST_VARIANCE
    scale = np.where(within > rounding, within, np.where(between > rounding, between, 0))
    if not scale.all():
        scale[scale == 0] = np.maximum(scale.max() or 1, rounding / _FLOOR)[scale == 0]
    return np.maximum(_FLOOR * scale, np.minimum(_STEP_SHARE * steps**2, within + between))


def estimate(sums: GaussianSums, form: str, floor: Floor) -> Floats:
    """The likeliest covariances, raised by the `floor`."""
    pooled, alive = sums.scatters.sum(axis=0) / sums.weights.sum(), sums.weights > 0
    covariances = pooled[None].copy()
    if form != "tied":
        covariances = (sums.scatters.T / np.where(alive, sums.weights, 1)).T.copy()
        covariances[~alive] = pooled
    if form == "spherical":
        covariances = covariances.mean(axis=1, keepdims=True)
    variances = np.einsum("jcc->jc", covariances) if has_matrices(form) else covariances  # a view
    if floor.added is None:
        within = pooled.diagonal() if has_matrices(form) else pooled
        least = _least_variances(within, sums, floor.steps)
        variances *= 1 + _RIDGE * has_matrices(form)
        np.maximum(variances, least.min() if form == "spherical" else least, out=variances)
    else:
        variances += floor.added
    return covariances.reshape(shape_of(form, *sums.means.shape))


def precision_factors(covariances: Floats, form: str) -> Floats:
    """Upper triangular ``U`` with ``U @ U.T`` the inverse covariance, or its diagonal."""
    if not has_matrices(form):
        if covariances.min() <= 0:
            raise ValueError(_SINGULAR)
        return covariances**-0.5
    factors = np.empty_like(covariances)
    for index in np.ndindex(covariances.shape[:-2]):
        if (factor := inverse_factor(covariances[index])) is None:
            raise ValueError(_SINGULAR)
        factors[index] = factor
    return factors


def factors_of_precisions(precisions: Floats, form: str) -> Floats:
    """The same factors, from the inverse covariances."""
    if not has_matrices(form):
        return np.sqrt(precisions)
    return np.linalg.cholesky(precisions[..., ::-1, ::-1])[..., ::-1, ::-1].copy()


def precisions_of_factors(factors: Floats, form: str) -> Floats:
    """The inverse covariances."""
    return factors @ factors.mT if has_matrices(form) else factors**2


def roots_of_factors(factors: Floats, form: str) -> Floats:
    """``R`` such that ``z @ R`` has the covariance if ``z`` is standard normal, or its diagonal."""
    return np.linalg.inv(factors) if has_matrices(form) else 1 / factors


def covariances_of_factors(factors: Floats, form: str) -> Floats:
    """The covariances."""
    roots = roots_of_factors(factors, form)
    return roots.mT @ roots if has_matrices(form) else roots**2

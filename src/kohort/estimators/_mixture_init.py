"""The checks of a mixture's starting parameters. The messages are scikit-learn's."""

import numpy as np
from sklearn.utils.validation import check_array

from kohort._algorithms import covariances
from kohort._types import Floats, MatrixLike


def _shaped(values: MatrixLike, name: str, shape: tuple[int, ...]) -> Floats:
    array = check_array(
        values,
        dtype=np.float64,
        order="C",
        copy=True,
        ensure_2d=False,
        allow_nd=True,
        input_name=name,
    )
    if array.shape != shape:
        raise ValueError(
            f"The parameter '{name}' should have the shape of {shape}, but got {array.shape}"
        )
    return array


def checked_means(values: MatrixLike, k: int, d: int) -> Floats | None:
    """``means_init``, if given."""
    return None if values is None else _shaped(values, "means", (k, d))


def checked_shares(values: MatrixLike, k: int) -> Floats | None:
    """``weights_init``, if given."""
    if values is None:
        return None
    weights = _shaped(values, "weights", (k,))
    if weights.min() < 0 or weights.max() > 1:
        raise ValueError(
            "The parameter 'weights' should be in the range [0, 1], "
            f"but got max value {weights.max():.5f}, min value {weights.min():.5f}"
        )
    if abs(weights.sum() - 1) > 1e-6:
        raise ValueError(
            "The parameter 'weights' should be normalized, "
            f"but got sum(weights) = {weights.sum():.5f}"
        )
    return weights


def checked_factors(values: MatrixLike, form: str, k: int, d: int) -> Floats | None:
    """The Cholesky factors of ``precisions_init``, if given."""
    if values is None:
        return None
    name = f"{form} precision"
    precisions = _shaped(values, name, covariances.shape_of(form, k, d))
    if not covariances.has_matrices(form):
        if precisions.min() <= 0:
            raise ValueError(f"'{name}' should be positive")
        return covariances.factors_of_precisions(precisions, form)
    complaint = f"'{name}' should be symmetric, positive-definite"
    scales = np.sqrt(abs(precisions.diagonal(0, -2, -1)))[..., None]
    if (abs(precisions - precisions.mT) > 1e-5 * scales * scales.mT).any():
        raise ValueError(complaint)
    try:
        return covariances.factors_of_precisions(precisions, form)
    except np.linalg.LinAlgError:
        raise ValueError(complaint) from None

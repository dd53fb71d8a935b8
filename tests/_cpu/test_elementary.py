import numba
import numpy as np
import pytest

from kohort._cpu.elementary import exp, expm1, log
from kohort._cpu.memory import lanes, load_first, store_first

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@numba.njit
def _fill(x, exps, expm1s, logs):
    width = lanes(x, 1)
    for at in range(0, len(x), width):
        values = load_first(x, at, width, len(x) - at)
        store_first(exps, at, exp(values), len(x) - at)
        store_first(expm1s, at, expm1(values), len(x) - at)
        store_first(logs, at, log(values), len(x) - at)


def evaluate(x):
    out = np.empty((3, len(x)), x.dtype)
    _fill(x, *out)
    return out


def last_places(got, function, x):
    want = function(x.astype(np.longdouble))
    return (abs(got - want) / np.spacing(abs(want).astype(x.dtype))).max()


def test_exponentials_are_within_three_last_places(dtype):
    rng, limit = np.random.default_rng(0), -np.log(np.finfo(dtype).tiny)
    small = np.geomspace(1e-30, 2, 100_000) * rng.choice([-1, 1], 100_000)
    x = np.r_[rng.uniform(-limit, limit, 200_000), rng.uniform(-2, 2, 200_000), small].astype(dtype)
    exps, expm1s, _ = evaluate(x)
    assert last_places(exps, np.exp, x) <= 3
    assert last_places(expm1s, np.expm1, x) <= 3


def test_the_logarithm_is_within_three_last_places(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    wide = 2.0 ** rng.uniform(info.minexp, info.maxexp - 0.01, 200_000)
    x = np.r_[wide, rng.uniform(0.5, 2, 200_000), 1 + np.arange(-99, 99) * info.eps].astype(dtype)
    assert last_places(evaluate(x)[2], np.log, x) <= 3


def test_the_ends_are_exact_and_finite(dtype):
    exps, expm1s, logs = evaluate(np.array([-np.inf, -1e30, 0, 1, 1e30], dtype))
    assert exps[:3].tolist() == [0, 0, 1]
    assert expm1s[:3].tolist() == [-1, -1, 0]
    assert exps[4] == pytest.approx(np.finfo(dtype).max / 2, rel=1e-4)
    assert logs[2] == pytest.approx(np.log(np.finfo(dtype).tiny / 2))
    assert logs[3] == 0

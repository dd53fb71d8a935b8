"""Inputs and checks that several test modules use."""

import json
from pathlib import Path

import numpy as np
import pytest

B = np.array([0.0, 1, 2, 10, 11, 12])[:, None]
R = np.repeat([[0.0], [1], [5]], 4, axis=0)
B.flags.writeable = R.flags.writeable = False
DATA = Path(__file__).parents[2] / "shared" / "data"


def data_file(name):
    """The path of a data set whose licence keeps it out of the repository."""
    if not (DATA / name).exists():
        pytest.skip(f"needs ../shared/data/{name}, which is not distributed with kohort")
    return DATA / name


def reference_cases(method):
    """Parametrize a test's `case` over the values that outside implementations gave."""
    cases = json.loads((Path(__file__).parent / "reference" / f"{method}.json").read_text())[
        "cases"
    ]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def assert_same_groups(labels, expected):
    """The same partition, however it is numbered."""
    pairs = set(zip(np.asarray(labels).tolist(), np.asarray(expected).tolist(), strict=True))
    assert len(pairs) == len(set(np.asarray(labels))) == len(set(np.asarray(expected))), pairs


def assert_the_split(labels):
    """The first three rows against the last three."""
    assert_same_groups(labels, [0, 0, 0, 1, 1, 1])


def blobs(n, d, k, spread=10.0, seed=0):
    """Gaussian groups of unit variance, and each row's group."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n) % k
    return spread * rng.normal(size=(k, d))[groups] + rng.normal(size=(n, d)), groups

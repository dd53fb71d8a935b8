"""Files whose JSON and arrays are well formed, but do not describe a model."""

import copy
from contextlib import suppress

import numpy as np
import pytest

import kohort
from kohort.io._values import decode, encode
from tests.io.models import MODELS, X, answer, fitted, rewrite


def edits(value):
    yield from (None, "precomputed", -1, [1], np.nan, np.zeros(2))
    if isinstance(value, np.ndarray):
        yield from (value[:-1], np.r_[value, value], value[:0], value[..., :-1], value.ravel())
        if value.dtype.kind in "fi":
            yield from (value.astype("f2"), value.astype("U3"), value + 10**6, -value - 1)
            yield value * np.nan


@pytest.mark.parametrize("variant", MODELS)
def test_a_model_survives_and_an_edited_one_is_refused_or_harmless(variant, tmp_path):
    model, rows = fitted(variant), MODELS[variant][1]
    kohort.save(model, tmp_path / "m.kohort")
    np.testing.assert_equal(answer(kohort.load(tmp_path / "m.kohort"), rows), answer(model, rows))
    for name, value in vars(model).items():
        for edit in edits(value):
            edited, arrays = copy.copy(model), []
            vars(edited)[name] = edit
            with suppress(ValueError):
                loaded = decode(encode(edited, arrays, name), arrays)
                given = answer(loaded, rows[:5])
                assert given.dtype.kind != "f" or np.isfinite(given).all(), name


def test_centres_of_another_width_are_refused(tmp_path):
    model, path = kohort.KMeans(3).fit(X), tmp_path / "m.kohort"
    kohort.save(model, path)
    rewrite(path, lambda document: document["model"]["attributes"].update(n_features_in_=9))
    model.n_features_in_ = 9
    with pytest.raises(ValueError, match=r"damaged.*KMeans\.cluster_centers_.*\(3, 3\)"):
        kohort.load(path)
    with pytest.raises(ValueError, match="could not be loaded again"):
        kohort.save(model, path)

"""Files that earlier versions wrote open whole, and answer as they did."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import kohort
from kohort.io.models import FORMAT_VERSION
from tests.io.models import MODELS, answer, fitted

KEPT = sorted(Path(__file__).parent.glob("format-*/*.kohort"))


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_kept_model_opens_whole(path):
    model, rows = kohort.load(path), MODELS[path.stem][1]
    assert vars(model).keys() == vars(fitted(path.stem)).keys()
    expected = np.load(path.with_suffix(".npy"))
    np.testing.assert_allclose(answer(model, rows[:12]), expected, atol=1e-3)


def test_every_class_has_a_model_in_the_present_format():
    public = [getattr(kohort, name) for name in kohort.__all__]
    classes = {kind for kind in public if BaseEstimator in getattr(kind, "__mro__", ())}
    kept = {
        type(kohort.load(path)) for path in KEPT if path.parent.name == f"format-{FORMAT_VERSION}"
    }
    assert classes - kept == set()

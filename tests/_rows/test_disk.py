"""Memory maps and Parquet files."""

import tracemalloc

import numpy as np
import polars as pl
import pytest

from kohort import KMeans
from kohort._rows import disk
from tests.support import B, assert_the_split, blobs


def test_a_memory_map_is_never_copied_whole(tmp_path, small_blocks, monkeypatch):
    monkeypatch.setattr(disk, "BLOCK_BYTES", 1 << 18)
    np.save(tmp_path / "X.npy", np.asfortranarray(blobs(200_000, 16, 3)[0]))
    X, model = np.load(tmp_path / "X.npy", "r"), KMeans(3, random_state=0)
    model.fit(X[:50_000])  # loads the kernels
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 5
    assert isinstance(model.labels_, np.memmap)
    assert np.bincount(model.labels_).min() == 66_666


def test_changes_to_a_private_map_survive(tmp_path, small_blocks):
    np.save(tmp_path / "X.npy", np.zeros((6, 1)))
    X = np.load(tmp_path / "X.npy", "c")
    X[:] = B
    assert KMeans(2).fit(X).inertia_ == 4
    np.testing.assert_array_equal(X, B)


@pytest.mark.parametrize("how", ["held", "copied", "reread"])
def test_parquet_columns_go_by_name(tmp_path, monkeypatch, how):
    import pandas as pd

    monkeypatch.setattr(disk, "SMALL_BYTES", 1000 * (how == "held"))
    monkeypatch.setattr(disk, "has_room", lambda _: how == "copied")
    pd.DataFrame({"a": [0, 1, 2], "b": False}, index=[9e9, 5, 7]).to_parquet(tmp_path / "1.pq")
    pl.DataFrame({"b": True, "a": [10.5, 11, 11.5]}).write_parquet(tmp_path / "2.pq")
    for source in (tmp_path, str(tmp_path / "*.pq"), [tmp_path / "1.pq", tmp_path / "2.pq"]):
        model = KMeans(2, init="first").fit(source)
        assert model.cluster_centers_.tolist() == [[1, 0], [11, 1]]
        assert model.feature_names_in_.tolist() == ["a", "b"]
        assert_the_split(model.predict(source))


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        ({"a": ["x"]}, "Column 'a' of .* holds String"),
        ({"a": [1.0], "b": [1.0]}, "Only one of .* has column 'b'"),
        ({"a": [1.0, None]}, "NaN, first in row 7"),
        (None, "Cannot read .*2.pq as Parquet"),
    ],
)
def test_bad_parquet(tmp_path, second, complaint):
    pl.DataFrame({"a": B[:, 0]}).write_parquet(tmp_path / "1.pq")
    (tmp_path / "2.pq").write_text("a\n1\n")
    if second:
        pl.DataFrame(second).write_parquet(tmp_path / "2.pq")
    with pytest.raises(ValueError, match=complaint):
        KMeans(2).fit(tmp_path)


def test_a_missing_file(tmp_path):
    with pytest.raises(ValueError, match="No file matches"):
        KMeans(2).fit(tmp_path / "absent.parquet")

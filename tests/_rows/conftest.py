"""The same rows in every place that they can live."""

import numpy as np
import polars as pl
import pytest

from kohort._rows import disk


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    from kohort._rows.clusters import local_cluster

    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def small_blocks(monkeypatch):
    """Stream arrays of any size, some hundred rows at a time."""
    monkeypatch.setattr(disk, "SMALL_BYTES", 0)
    monkeypatch.setattr(disk, "BLOCK_BYTES", 20_000)


def uneven(n):
    """Chunk lengths with empty ones at both ends and in the middle, and a single row."""
    return 0, n // 7, 1, 0, n // 2, n - n // 7 - 1 - n // 2, 0


def parts(X):
    return np.split(X, np.cumsum(uneven(len(X)))[:-1])


def _mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def _parquet(X, folder):
    for number, part in enumerate(parts(X), start=7):  # 10 sorts after 9
        pl.DataFrame(part, orient="row").write_parquet(folder / f"part.{number}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def _array(X, _):
    return pytest.importorskip("dask.array").from_array(X, chunks=(uneven(len(X)), 2))


def _frame(X, _):
    import pandas as pd

    return pytest.importorskip("dask.dataframe").from_map(pd.DataFrame, parts(X))


PLACES = {
    "memmap": _mapped,
    "parquet": _parquet,
    "dask without a client": _array,
    "array on workers": _array,
    "frame on workers": _frame,
}


@pytest.fixture(params=PLACES)
def place(request, small_blocks, tmp_path_factory):
    """A function that puts an array's rows somewhere other than memory."""

    def put(X):
        return PLACES[request.param](X, tmp_path_factory.mktemp("rows"))

    if "workers" in request.param:
        with request.getfixturevalue("client").as_current():
            yield put
    else:
        yield put

"""Estimators with ``device="cuda"`` against the same ones on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import kohort
from kohort.estimators._input import rows_for
from tests.support import B, assert_same_groups, blobs

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning:triton", "ignore::sklearn.exceptions.ConvergenceWarning"
)
X, GROUPS = blobs(90, 3, 3)


@pytest.fixture
def tensor(card):
    import torch

    return lambda values, dtype=None: torch.tensor(values, device=card).to(
        dtype and getattr(torch, dtype)
    )


def both(model, X, **options):
    return (clone(model).set_params(device=name).fit(X, **options) for name in ("cpu", "cuda"))


def centres(model):
    return model.means_ if hasattr(model, "means_") else model.cluster_centers_


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("KMeans", {"n_clusters": 4}),
        ("KMeans", {"n_clusters": 3, "init": "first", "metric": "manhattan", "center": "median"}),
        ("MiniBatchKMeans", {"n_clusters": 3, "init": X[:3], "max_iter": 2}),
        ("FuzzyCMeans", {"n_clusters": 3, "init": X[:3], "max_iter": 3}),
        ("KernelFuzzyCMeans", {"n_clusters": 3, "init": X[:3], "max_iter": 3}),
        ("GaussianMixture", {"n_components": 3, "init_params": "k-means++", "max_iter": 2}),
        ("SelfOrganizingMap", {"shape": (2, 3), "max_iter": 3}),
        ("ISODATA", {"n_clusters": 3, "init": X[:3], "max_iter": 2}),
    ],
)
def test_the_same_model_as_on_the_cpu(name, arguments):
    cpu, card = both(getattr(kohort, name)(random_state=0, **arguments), X)
    assert_array_equal(card.predict(X), cpu.predict(X), strict=True)
    assert_allclose(centres(card), centres(cpu), 1e-9, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_tensor_is_read_where_it_lies(tensor, dtype):
    rows = tensor(np.tile(X, 4), dtype).requires_grad_()
    shard = rows_for(kohort.KMeans(device="cuda"), rows, reset=True).shard
    shard.nearest(np.tile(X[:3], 4), "euclidean")
    assert shard.X.data_ptr() == rows.data_ptr()
    assert (shard._rounded.halves.data_ptr() == rows.data_ptr()) == (dtype == "float16")


@pytest.mark.parametrize(
    ("dtype", "device"), [("bfloat16", "cuda"), ("int64", "cuda"), ("bfloat16", "cpu")]
)
def test_tensors_for_rows_weights_and_start(tensor, dtype, device):
    rows = tensor(np.c_[B, B].T.copy(), dtype).T
    model = kohort.KMeans(2, init=rows[::3], device=device)
    model.fit(rows, sample_weight=tensor([1, 1, 2, 1, 1, 1]))
    assert model.cluster_centers_.tolist() == [[1.25, 1.25], [11, 11]]
    assert (model.inertia_, model.n_features_in_) == (9.5, 2)


@pytest.mark.parametrize(
    ("values", "metric", "cause"),
    [
        (np.r_[B, [[np.nan]]], "euclidean", "NaN, first in row 6"),
        (np.r_[B, [[-np.inf]]], "euclidean", "infinity"),
        (B * 1e160, "euclidean", "range"),
        (B + 1j, "euclidean", "Complex"),
        (B.ravel(), "euclidean", "Expected 2D"),
        (B[:0], "euclidean", "0 sample"),
        (np.eye(3, 2), "cosine", "Row 2 of X is a zero vector"),
        (B, lambda a, b: 0.0, "written in Python"),
    ],
)
def test_bad_tensors(tensor, values, metric, cause):
    with pytest.raises(ValueError, match=cause):
        kohort.KMeans(2, metric=metric, device="cuda").fit(tensor(values))


def test_sparse_rows_are_refused(tensor):
    for rows in (sparse.csr_array(B), tensor(B).to_sparse()):
        with pytest.raises(ValueError, match="Sparse"):
            kohort.KMeans(2, device="cuda").fit(rows)


def test_a_card_that_is_not_there(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(ValueError, match=r"'cuda:99' needs an NVIDIA GPU.* device='cpu'"):
        kohort.KMeans(2, device="cuda:99").fit(B)


@pytest.mark.parametrize("source", ["array", "tensor", "file"])
def test_rows_that_do_not_fit_stream_through(tensor, source, monkeypatch, tmp_path):
    monkeypatch.setattr("kohort._rows.card.free_bytes", lambda _: 0)
    monkeypatch.setattr("kohort._rows.card.BLOCK_VALUES", 48 * 16)
    monkeypatch.setattr("kohort._rows.disk.SMALL_BYTES", 1000)
    monkeypatch.setattr("kohort._rows.disk.BLOCK_BYTES", 48 * 24)
    np.save(tmp_path / "X.npy", X)
    rows = {"array": X, "tensor": tensor(X), "file": np.load(tmp_path / "X.npy", "r")}[source]
    model, weights = kohort.KMeans(3, init=X[:3], max_iter=1, device="cuda"), np.arange(90.0)
    shards = rows_for(model, rows, reset=True).map(lambda s: (type(s).__name__, s.offset, len(s)))
    assert shards == [("CardShard", 0, 48), ("CardShard", 48, 42)]
    cpu, card = both(model, rows, sample_weight=weights)
    assert_same_groups(card.labels_, GROUPS)
    assert_allclose(card.cluster_centers_, cpu.cluster_centers_, 1e-12)
    assert card.inertia_ == pytest.approx(cpu.inertia_, rel=1e-12)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [
        (300_001, 3, 16),
        (100_003, 13, 33),
        (200_000, 32, 64),
        (100_000, 128, 4096),
        (50_000, 201, 50),
        (50_000, 768, 1024),
        (60_000, 784, 10),
    ],
)
def test_large_fits_match_the_cpu_and_repeat_bit_for_bit(real_card, tensor, n, d, k, dtype):
    rows = blobs(n, d, k, spread=0.5)[0].astype(dtype)
    start = rows[np.random.default_rng(0).choice(n, k, replace=False)]
    model = kohort.KMeans(k, init=start, max_iter=15, tol=0)
    cpu, card = both(model, rows)
    assert_array_equal(card.labels_, cpu.labels_)
    assert_allclose(card.cost_history_, cpu.cost_history_, 1e-9)
    on_card = tensor(rows)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: clone(model).fit(on_card), range(2))
    assert_array_equal(first.labels_, cpu.labels_)
    assert first.cluster_centers_.tobytes() == second.cluster_centers_.tobytes()
    assert first.cost_history_.tobytes() == second.cost_history_.tobytes()


@pytest.mark.parametrize("d", [3, 40])
@pytest.mark.parametrize("covariance", [None, "full", "tied", "diag", "spherical"])
def test_large_soft_fits_match_the_cpu_and_repeat_bit_for_bit(real_card, d, covariance):
    rows = blobs(200_001, d, 20, spread=3)[0]
    model = kohort.GaussianMixture(20, covariance_type=covariance, init_params="k-means++")
    model = model if covariance else kohort.FuzzyCMeans(20, m=1.5, init=rows[:20])
    cpu, card = both(model.set_params(max_iter=5, random_state=0), rows)
    assert_allclose(centres(card), centres(cpu), 0, 1e-7)
    assert centres(clone(card).fit(rows)).tobytes() == centres(card).tobytes()


def test_offsets_past_32_bits(real_card):
    import torch

    if torch.cuda.mem_get_info()[0] < 2**34:
        pytest.skip("needs 16 GB free on the card")
    rows = torch.zeros((2**24 + 2**20, 256), dtype=torch.float16, device=real_card)
    rows[-3:] = 2
    model = kohort.KMeans(2, init=np.repeat([[0.5], [1.0]], 256, axis=1)).fit(rows)
    assert np.flatnonzero(model.labels_).tolist() == list(range(len(rows) - 3, len(rows)))
    assert (model.cluster_centers_[:, -1].tolist(), model.inertia_) == ([0, 2], 0)

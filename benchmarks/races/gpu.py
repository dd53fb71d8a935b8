"""On a GPU, from one start, with the rows already on the card and the centres brought back."""

import time
from functools import partial

import numpy as np

from benchmarks.race import Race, Timed
from benchmarks.races import soft
from benchmarks.races.kmeans import ITERATIONS

DEVICE = "cuda"
EPOCHS = 10


def _job(n, d, k, dtype, option=None):
    """Overlapping Gaussian groups, and k of their rows on the host."""
    import torch

    torch.manual_seed(0)
    groups = torch.randn(k, d, device=DEVICE)
    X = groups[torch.randint(k, (n,), device=DEVICE)] + torch.randn(n, d, device=DEVICE)
    X = X.to(getattr(torch, dtype))
    return X, X[np.random.default_rng(0).choice(n, k, replace=False)].cpu().numpy(), option


def _warm(contender, job):
    """Time a second call: every contender's first may compile for longer than it runs."""
    contender(job)
    began = time.perf_counter()
    return Timed(contender(job), time.perf_counter() - began)


def _sum_of_squares(job, centres):
    import torch

    points = torch.tensor(centres, device=DEVICE).double()
    blocks = job[0].split(1 << 16)
    return float(sum(torch.cdist(X.double(), points).amin(dim=1).square().sum() for X in blocks))


def _on_sample(cost, job, fitted):
    """A cost that the CPU's races define, on the first rows."""
    return cost((job[0][:100_000].cpu().numpy(), *job[1:]), fitted)


def _lloyd(job):
    from kohort import KMeans

    X, start, _ = job
    model = KMeans(len(start), init=start, max_iter=ITERATIONS, tol=0, device="cuda")
    return model.fit(X).cluster_centers_


def _flash(fit, job):
    X, start, _ = job
    first = X.new_tensor(start)[None]
    centres = fit(X[None], len(start), max_iters=ITERATIONS, tol=0.0, init_centroids=first)[1]
    return centres[0].cpu().numpy()


def _flashlib(job):
    from flashlib import flash_kmeans

    return _flash(flash_kmeans, job)


def _flash_kmeans(job):
    from flash_kmeans import batch_kmeans_Euclid

    return _flash(batch_kmeans_Euclid, job)


def _fuzzy(job):
    from kohort import FuzzyCMeans

    X, start, m = job
    options = {"max_iter": soft.FUZZY_ITERATIONS, "tol": 0, "device": "cuda"}
    return FuzzyCMeans(len(start), m=m, init=start, **options).fit(X).cluster_centers_


def _fuzzy_pytorch(job):
    import torch

    X, start, m = job
    centres = X.new_tensor(start)
    for _ in range(soft.FUZZY_ITERATIONS):
        distances = torch.cdist(X, centres).clamp_min(1e-30)
        pulls = (distances.log() * (-2 / (m - 1))).softmax(dim=1) ** m
        centres = pulls.T @ X / pulls.sum(dim=0)[:, None]
    return centres.cpu().numpy()


def _unit_spreads(means, form):
    return np.array([np.eye(len(mean)) if form == "full" else np.ones(len(mean)) for mean in means])


def _mixture(job):
    from kohort import GaussianMixture

    X, means, form = job
    model = GaussianMixture(
        len(means),
        covariance_type=form,
        weights_init=np.full(len(means), 1 / len(means)),
        means_init=means,
        precisions_init=_unit_spreads(means, form),
        max_iter=soft.EM_ITERATIONS,
        tol=0,
        device="cuda",
    ).fit(X)
    return model.weights_, model.means_, model.covariances_


def _mixture_pytorch(job):
    import torch

    X, start, form = job
    means, spreads = X.new_tensor(start), X.new_tensor(_unit_spreads(start, form))
    weights, floor = X.new_full((len(means),), 1 / len(means)), 1e-6 * spreads
    for _ in range(soft.EM_ITERATIONS):
        if form == "full":
            roots = torch.linalg.cholesky(spreads)
            whitened, diagonals = (X - means[:, None]) @ roots.inverse().mT, roots.diagonal(0, 1, 2)
        else:
            diagonals = spreads.sqrt()
            whitened = (X - means[:, None]) / diagonals[:, None]
        peaks = weights.log() - diagonals.log().sum(dim=1)
        pulls = (peaks[:, None] - whitened.square().sum(dim=2) / 2).softmax(dim=0)
        totals = pulls.sum(dim=1, keepdim=True)
        weights, means, shares = totals[:, 0] / len(X), pulls @ X / totals, pulls / totals
        offsets = X - means[:, None]
        pulled = shares[:, :, None] * offsets
        spreads = floor + (pulled.mT @ offsets if form == "full" else (pulled * offsets).sum(dim=1))
    return tuple(fitted.cpu().numpy() for fitted in (weights, means, spreads))


def _map(job):
    from kohort import SelfOrganizingMap

    X, start, shape = job
    model = SelfOrganizingMap(shape, init=start, radius=(8, 1), max_iter=EPOCHS, device="cuda")
    return model.fit(X).cluster_centers_


def _fastersom(job):
    from fastersom import SOM

    X, start, shape = job
    model = SOM(*shape, EPOCHS, sigma_initial=8, sigma_final=1, init=start, device=DEVICE)
    return np.asarray(model.fit(X).weights_)


def _race(group, contenders, cost, target, n, d, k, dtype, option=None):
    timed = {name: partial(_warm, contender) for name, contender in contenders.items()}
    load = partial(_job, n, d, k, dtype, option)
    return Race(f"{group} {dtype}: {n}x{d}, k={k}", load, timed, cost, target)


LLOYD = {"kohort": _lloyd, "flashlib": _flashlib, "flash-kmeans": _flash_kmeans}
FUZZY = {"kohort": _fuzzy, "PyTorch": _fuzzy_pytorch}
EM = {"kohort": _mixture, "PyTorch": _mixture_pytorch}
MAP = {"kohort": _map, "fastersom": _fastersom}
OBJECTIVE = partial(_on_sample, soft.objective)
LIKELIHOOD = partial(_on_sample, soft.negative_likelihood)
SHAPES = [
    (10_000_000, 3, 16),
    (10_000_000, 32, 64),
    (1_000_000, 128, 256),
    (1_000_000, 128, 4096),
    (1_000_000, 768, 1024),
    (60_000, 784, 10),
]
RACES = [
    *(_race("lloyd", LLOYD, _sum_of_squares, 1.5, *shape, "float32") for shape in SHAPES),
    *(_race("lloyd", LLOYD, _sum_of_squares, 1, *shape, "float16") for shape in SHAPES),
    _race("fuzzy", FUZZY, OBJECTIVE, 5, 10_000_000, 3, 8, "float32", 2.0),
    _race("fuzzy", FUZZY, OBJECTIVE, 5, 1_000_000, 32, 64, "float32", 1.2),
    _race("full mixture", EM, LIKELIHOOD, 5, 1_000_000, 16, 16, "float64", "full"),
    _race("diagonal mixture", EM, LIKELIHOOD, 5, 500_000, 32, 64, "float64", "diag"),
    _race("map", MAP, _sum_of_squares, 2, 1_000_000, 32, 900, "float32", (30, 30)),
]

"""How many groups there are, or that there are none."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from kohort import scores
from kohort._algorithms.gap import References
from kohort._algorithms.growth import grow
from kohort._rows.memory import MemoryRows
from kohort._types import Integers, MatrixLike, Seed
from kohort.estimators._input import memory_rows
from kohort.estimators._parameters import generator, whole_number
from kohort.estimators.kmeans import KMeans

Scores = dict[str, dict[int, float]]

_SWEEP_ROWS = 30_000
_SILHOUETTE_ROWS = 4_000
_REFERENCE_ROWS = 2_000
_FURTHER_KS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_SHARP = 1.7
_UNMISTAKABLE = 0.85
_CLEAR, _WEAK = 0.5, 0.25  # Kaufman & Rousseeuw's readings of the silhouette


@dataclass(frozen=True)
class ChoiceOfK:
    """What `choose_k` found.

    Attributes
    ----------
    k : int
        The recommended number of groups; 1 means that there are none.
    verdict : str
        The recommendation and its reason, in words.
    ks : list of int
        The values tried.
    scores : dict
        ``scores[criterion][k]``. ``"inertia"`` is the elbow's curve.
    best : dict
        The k that each criterion would choose on its own.
    model : estimator
        Fitted to all the rows with `k` clusters.
    """

    k: int
    verdict: str
    ks: list[int]
    scores: Scores
    best: dict[str, int]
    model: Any


def _with_count(estimator: Any, k: int, seed: int) -> Any:
    model = clone(estimator)
    parameters = model.get_params(deep=False)
    name = next((name for name in ("n_clusters", "n_components") if name in parameters), None)
    if name is None or not hasattr(model, "fit_predict"):
        raise ValueError(f"choose_k needs a clusterer with n_clusters or n_components: {model!r}.")
    if parameters.get("random_state", 0) is None:
        model.set_params(random_state=seed)
    return model.set_params(**{name: k})


def _is_plain_kmeans(estimator: Any) -> bool:
    if type(estimator) is not KMeans:
        return False
    plain = ("init", "k-means++"), ("metric", "euclidean"), ("center", "auto"), ("refine", "auto")
    return all(str(getattr(estimator, name)) == value for name, value in plain)


def _sweep(
    rows: MemoryRows, estimator: Any, ks: list[int], seed: int
) -> Iterator[tuple[int, Integers, Any]]:
    """Each k with its labels and, where it offers more scores, its model."""
    if _is_plain_kmeans(estimator):
        for k, state in zip(ks, grow(rows, ks, passes=20, breaths=1), strict=False):
            yield k, rows.shard.nearest(state.centres, "euclidean"), None
    elif hasattr(estimator, "cut"):
        tree = _with_count(estimator, ks[-1], seed).fit(rows.X)
        yield from ((k, tree.cut(k), None) for k in ks)
    else:
        for k in ks:
            model = _with_count(estimator, k, seed)
            yield k, model.fit_predict(rows.X), model


def _judge(rows: MemoryRows, labels: Integers, model: Any) -> Iterator[tuple[str, float]]:
    """Rows are in random order, so the first ones are a sample."""
    X, sampled = rows.X, labels[:_SILHOUETTE_ROWS]
    yield "inertia", scores.within_sum_of_squares(X, labels)
    if hasattr(model, "bic"):
        yield "bic", model.bic(X)
    if sampled.min() == sampled.max():
        return
    yield "silhouette", scores.silhouette(X[: len(sampled)], sampled, n_jobs=rows.threads)
    yield "calinski_harabasz", scores.calinski_harabasz(X, labels)
    yield "davies_bouldin", scores.davies_bouldin(X, labels)
    if hasattr(model, "m_"):
        memberships = model.predict_proba(X)
        yield "partition_coefficient", scores.partition_coefficient(memberships)
        yield "xie_beni", scores.xie_beni(X, model.cluster_centers_, memberships, model.m_)


def _favourites(table: Scores) -> dict[str, int]:
    inertia, gap, error = table["inertia"], table.get("gap", {}), table.get("gap_error", {})
    enough = (k for k in gap if k + 1 in gap and gap[k] >= gap[k + 1] - error[k + 1])
    best = {"elbow": scores.knee(list(inertia), list(inertia.values())), "gap": next(enough, None)}
    for name, values in table.items():
        if name in ("silhouette", "calinski_harabasz", "partition_coefficient"):
            best[name] = max(values, key=values.__getitem__)
        elif name in ("davies_bouldin", "bic", "xie_beni"):
            best[name] = min(values, key=values.__getitem__)
    return {name: k for name, k in best.items() if k is not None}


def _sharp_elbow(table: Scores) -> int | None:
    """The last k that cuts the cost far more than any later one, if its silhouette is good.

    The silhouette alone merges groups that are near each other when others are far away.
    """
    inertia, widths = table["inertia"], table.get("silhouette", {})
    if exact := [k for k in widths if inertia[k] == 0]:
        return exact[0]
    # Without groups, the log of the cost falls steadily with the log of k.
    steps = [k for k in widths if k - 1 in inertia]
    falls = [math.log(inertia[k - 1] / inertia[k]) / math.log(k / (k - 1)) for k in steps]
    for at in reversed(range(len(steps) - 2)):
        is_sharp = falls[at] > _SHARP * max(falls[at + 1 :])
        if is_sharp and widths[steps[at]] > 0.7 * max(widths.values()):
            return steps[at]
    return None


def _has_groups(rows: MemoryRows, table: Scores, rng: np.random.Generator) -> bool:
    """Compare with both references, and add the gap statistic to `table`."""
    few, tried = rows.like(rows.X[:_REFERENCE_ROWS], None), table["inertia"]
    if (few.X[0] == few.X).all():
        return "silhouette" in table
    # Many groups look uniform at a small k, so look beyond the values asked for.
    further = [k for k in _FURTHER_KS if k <= len(few) // 20]
    ks = sorted({1, 2, *further, *(k for k in tried if k <= len(few) // 2)})
    references = References(few, ks, rng)
    uniform = references.uniform()
    for k, gap, error in zip(ks, uniform.values, uniform.errors, strict=True):
        if k in tried:
            table.setdefault("gap", {})[k] = float(gap)
            table.setdefault("gap_error", {})[k] = float(error)
    if uniform.show_groups() and references.gaussian().show_groups():
        return True
    # The references' sample can miss a rare group, and a few rows say little against them.
    return any(width > _UNMISTAKABLE for width in table.get("silhouette", {}).values())


def _recommend(table: Scores, best: dict[str, int], *, has_groups: bool) -> tuple[int, str]:
    ks, widths = list(table["inertia"]), table.get("silhouette", {})
    nothing = "the rows cluster no better than uniform noise or a single Gaussian of their shape"
    if "bic" in best and best["bic"] == 1:
        return 1, "No groups: a single Gaussian has the lowest BIC."
    if not widths or (not has_groups and ks[0] == 1):
        return ks[0], f"No groups: {nothing}." if not has_groups else "Only k = 1 was tried."
    if "bic" in best:
        k, reason = best["bic"], "the mixture's BIC is lowest there"
    elif elbow := _sharp_elbow(table):
        k, reason = elbow, "the cost falls sharply up to there and only slowly after"
    else:
        k, reason = best["silhouette"], "the silhouette is highest there"
    if not has_groups:
        return k, f"No groups: {nothing}. Of the values tried, {k} is best: {reason}."
    width = widths.get(k, 0)
    strength = "are clear" if width >= _CLEAR else "overlap" + " heavily" * (width < _WEAK)
    verdict = f"{k} groups: {reason}. They {strength} (silhouette {width:.2f})."
    is_at_edge = k >= ks[-1] - 1 and table["inertia"][k] > 0
    return k, verdict + " There may be more: try a larger k." * is_at_edge


def choose_k(
    X: MatrixLike,
    estimator: Any = None,
    k: Iterable[int] = range(1, 21),
    random_state: Seed = None,
) -> ChoiceOfK:
    """Recommend a number of groups, or say that there are none.

    Parameters
    ----------
    X : array or data frame of shape (n_samples, n_features)
        Scale the columns first if their units differ.
    estimator : clusterer, optional
        Anything with ``n_clusters`` or ``n_components``; `KMeans` by default.
    k : iterable of int, default=range(1, 21)
        The values to try. Those above half the number of rows, or above 2,000, are skipped.
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(400, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> choose_k(X, random_state=0).k
    3
    """
    estimator, rng = KMeans() if estimator is None else estimator, generator(random_state)
    everything, seed = (
        memory_rows(X, n_jobs=getattr(estimator, "n_jobs", None)),
        rng.integers(2**31),
    )
    n = len(everything)
    if not isinstance(k, Iterable):
        raise ValueError(f"k must list the values to try, such as range(1, 21); got {k!r}.")
    size = min(n, _SWEEP_ROWS if _is_plain_kmeans(estimator) else _SILHOUETTE_ROWS)
    rows = everything.like(everything.X[rng.choice(n, size, replace=False)], None)
    limit = max(min(n, _SILHOUETTE_ROWS) // 2, 1)
    ks = sorted({count for count in k if whole_number("k", count) <= limit})
    if not ks:
        raise ValueError(f"k holds no value from 1 to {limit}, the most that {n} rows can test.")
    table: Scores = {}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for count, labels, model in _sweep(rows, estimator, list(map(int, ks)), int(seed)):
            for name, value in _judge(rows, labels, model):
                table.setdefault(name, {})[count] = float(value)
            if table["inertia"][count] == 0:
                break
    if not table:
        raise ValueError(f"X has fewer distinct rows than the least k to try, {ks[0]}.")
    has_groups = n > 2 and _has_groups(rows, table, rng)
    best = _favourites(table)
    chosen, verdict = _recommend(table, best, has_groups=has_groups)
    model = _with_count(estimator, chosen, int(seed)).fit(X)
    return ChoiceOfK(chosen, verdict, list(table["inertia"]), table, best, model)

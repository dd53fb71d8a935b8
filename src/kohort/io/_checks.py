"""Whether a model's fitted state hangs together. Kernels check no bounds, so a file's must."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from kohort._types import Array

_FLOATS = np.float32, np.float64
_FARTHEST = 1e150  # a coordinate whose square float64 holds


class _State:
    """One estimator's attributes. Axes that are named by the same letter must be equally long."""

    def __init__(self, owner: str, values: dict[str, Any]) -> None:
        self.owner, self.values, self.lengths = owner, values, dict[str, int]()

    def require(self, name: str, holds: object, expected: str) -> None:
        if not holds:
            raise ValueError(f"{self.owner}.{name} is not {expected}")

    def has(self, name: str) -> bool:
        self.require(name, name in self.values, "there")
        return self.values[name] is not None

    def value(self, name: str, kind: Any) -> Any:
        self.require(name, self.has(name) and isinstance(self.values[name], kind), "of its type")
        return self.values[name]

    def number(self, name: str, above: float = -math.inf) -> None:
        self.require(name, above < self.value(name, Real) < math.inf, "in range")

    def length(self, name: str, axes: str, shape: tuple[int, ...]) -> None:
        """Capital letters name axes that may be empty."""
        fits = len(shape) == len(axes) and all(
            self.lengths.setdefault(axis, size) == size and (size > 0 or axis.isupper())
            for axis, size in zip(axes, shape, strict=True)
        )
        self.require(name, fits, f"of a shape that fits the rest: it is {shape}")

    def array(self, name: str, axes: str) -> Array:
        array: Array = self.value(name, np.ndarray)
        self.length(name, axes, array.shape)
        return array

    def floats(self, name: str, axes: str, *, least: float = -math.inf) -> None:
        array = self.array(name, axes)
        holds = array.dtype in _FLOATS and (np.isfinite(array) & (array >= least)).all()
        self.require(name, holds, "an array of finite floats in range")

    def points(self, name: str, axes: str) -> None:
        self.floats(name, axes)
        self.require(name, float(np.abs(self.values[name]).max(initial=0)) < _FARTHEST, "in range")

    def indices(self, name: str, axes: str, below: Any) -> None:
        array = self.array(name, axes)
        holds = array.dtype in (np.int32, np.int64) and ((array >= 0) & (array < below)).all()
        self.require(name, holds, "an array of indices in range")

    def sides(self, name: str) -> tuple[int, ...]:
        sides: tuple[int, ...] = self.value(name, tuple)
        self.require(name, all(type(side) is int and side > 0 for side in sides), "a shape")
        return sides


def _centres(state: _State) -> None:
    state.points("cluster_centers_", "kd")


def _mini_batch(state: _State) -> None:
    _centres(state)
    state.points("_centres", "kd")
    state.floats("counts_", "k", least=0)
    state.value("n_steps_", Integral)
    state.value("_rng", np.random.Generator)


def _fuzzy(state: _State) -> None:
    _centres(state)
    state.number("m_", above=1)
    if state.owner == "KernelFuzzyCMeans" or "sigma_" in state.values:
        state.number("sigma_", above=0)


def _medoids(state: _State) -> None:
    metric = state.value("metric", str)
    state.indices("medoid_indices_", "k", state.lengths["d"] if metric == "precomputed" else np.inf)
    if metric == "gower":
        state.floats("coded_medoids_", "kd")
        scales = state.value("column_scales_", list)
        kinds = [(type(scale), *map(type, scale)) for scale in scales]
        known = (kind == (tuple, float, float) or {*kind} <= {list, str} for kind in kinds)
        state.require("column_scales_", all(known), "a list of ranges and categories")
        state.length("column_scales_", "d", (len(scales),))
    elif metric != "precomputed":
        _centres(state)


def _kernel_means(state: _State) -> None:
    norms = state.array("center_norms_", "k")  # infinite for an empty cluster
    holds = norms.dtype == np.float64 and np.isfinite(norms.min())
    state.require("center_norms_", holds, "an array of norms")
    state.floats("support_weights_", "st")
    state.indices("support_clusters_", "st", len(norms))
    if state.has("gamma_"):
        state.number("gamma_", above=0)
    if state.value("kernel", str) == "precomputed":
        state.floats("support_", "s1", least=0)
        state.require("support_", state.values["support_"].max() < state.lengths["d"], "in range")
    else:
        state.points("support_", "sd")


def _mixture(state: _State) -> None:
    state.floats("weights_", "k", least=0)
    state.points("means_", "kd")
    state.number("n_iter_")
    state.value("lower_bound_", Real)
    forms = {"full": "kdd", "tied": "dd", "diag": "kd", "spherical": "k"}
    form = state.value("covariance_type", str)
    state.require("covariance_type", form in forms, "known")
    state.floats("covariances_", forms[form])
    state.floats("precisions_cholesky_", forms[form])
    factors = state.values["precisions_cholesky_"]
    diagonals = factors.diagonal(0, -2, -1) if form in ("full", "tied") else factors
    state.require("precisions_cholesky_", diagonals.min() > 0, "positive definite")
    state.require("weights_", abs(state.values["weights_"].sum() - 1) < 1e-3, "of sum 1")


def _tree(state: _State) -> None:
    """The merges themselves are checked whenever they are used."""
    state.floats("linkage_", "M4", least=0)
    leaves = state.lengths["l"] = state.lengths["M"] + 1
    state.indices("leaf_labels_", "l", leaves)
    state.require("leaf_labels_", np.bincount(state.values["leaf_labels_"]).all(), "without gaps")
    state.indices("labels_", "n", leaves)
    if state.has("leaves_"):
        state.indices("leaves_", "n", leaves)
        state.require("leaves_", np.bincount(state.values["leaves_"], None, leaves).all(), "whole")


def _leaf_points(state: _State) -> None:
    if state.value("metric", str) == "precomputed":
        state.length("leaf_labels_", "d", (state.lengths["l"],))
        state.require("leaf_points_", not state.has("leaf_points_"), "None")
    else:
        state.points("leaf_points_", "ld")


def _agglomerative(state: _State) -> None:
    _tree(state)
    _leaf_points(state)


def _divisive(state: _State) -> None:
    _tree(state)
    state.number("leaf_height_")
    if isinstance(splitter := state.values["splitter"], str) and splitter == "diana":
        _leaf_points(state)
    elif state.has("leaf_points_"):
        state.points("leaf_points_", "nd")
    else:
        state.points("split_centers_", "S2d")
        state.indices("split_leaves_", "S", np.arange(1, state.lengths["S"] + 1))
        state.lengths["g"] = state.lengths["S"] + 1
        state.indices("split_labels_", "g", state.lengths["l"])


def _map(state: _State) -> None:
    shape = state.sides("shape_")
    state.require("shape_", shape, "a shape")
    state.lengths["k"], axes = math.prod(shape), "".join(chr(0x3B1 + i) for i in range(len(shape)))
    _centres(state)
    state.length("shape_", axes, shape)
    state.floats("hits_", axes, least=0)
    state.floats("u_matrix_", axes)
    state.number("n_steps_", above=-1)


def _lvq(state: _State) -> None:
    state.points("prototypes_", "kd")
    known = np.isin(state.array("prototype_labels_", "k"), state.array("classes_", "c")).all()
    state.require("prototype_labels_", known, "among the classes")


def _sammon(state: _State) -> None:
    from kohort._algorithms.stress import POWERS

    state.require("criterion", state.value("criterion", str) in POWERS, "known")
    state.points("embedding_", "ne")
    state.points("landmark_embedding_", "le")
    state.floats("landmark_weights_", "l", least=np.finfo(float).smallest_subnormal)
    if state.value("metric", str) == "precomputed":
        state.indices("landmarks_", "l", state.lengths["d"])
    else:
        state.points("landmarks_", "ld")


def _codebook(state: _State) -> None:
    shape, block = state.sides("shape_"), state.sides("block_")
    state.require("shape_", len(shape) >= max(1, len(block)), "a shape that holds a block")
    state.lengths["v"] = math.prod((*block, *shape[len(block) :])) if block else shape[-1]
    codes = state.array("codebook_", "kv")
    holds = codes.dtype.kind in "fiub" and np.abs(codes.astype(float)).max() < _FARTHEST
    state.require("codebook_", holds, "an array of finite numbers")


def _preparation(state: _State) -> None:
    from kohort.preparation import Column

    for entry in state.value("plan_", list):
        column = _State("Preparation.plan_", vars(Column(**entry)))
        for name in ("name", "kind", "use", "reason", "decimal"):
            column.value(name, str)
        column.require("decimal", column.values["decimal"] in (".", ","), "a decimal mark")
        column.number("fill")
        column.number("center")
        column.number("scale", above=0)
        for name, above in ("gap_code", -math.inf), ("log_unit", 0):
            if column.has(name):
                column.number(name, above)
        for name, kind in ("levels", str), ("quantiles", Real):
            column.require(name, all(isinstance(v, kind) for v in column.value(name, list)), "pure")
        column.require("levels", len({*column.values["levels"]}) == len(entry["levels"]), "unique")
    used = [entry["name"] for entry in state.values["plan_"] if entry["use"] == "distance"]
    holds = used and state.value("columns_", list) == used and len({*used}) == len(used)
    state.require("columns_", holds, "the plan's columns")


def _pipeline(state: _State) -> None:
    from sklearn.base import BaseEstimator

    steps = state.value("steps", list | tuple)
    named = (type(a) is str and isinstance(b, BaseEstimator | str | None) for a, b in steps)
    state.require("steps", steps and all(named), "a list of named estimators")
    if "reach_" in state.values:
        reach = _State("Pipeline.reach_", state.value("reach_", dict))
        reach.points("centers", "kd")
        reach.floats("radii", "k", least=0)
    if "unit_clusters_" in state.values:
        units = state.lengths["u"] = len(steps[-1][1].cluster_centers_)
        state.indices("unit_clusters_", "u", units)


_CHECKS = {
    "AgglomerativeClustering": _agglomerative,
    "DivisiveClustering": _divisive,
    "FuzzyCMeans": _fuzzy,
    "GaussianMixture": _mixture,
    "ISODATA": _centres,
    "KMeans": _centres,
    "KMedoids": _medoids,
    "KernelFuzzyCMeans": _fuzzy,
    "KernelKMeans": _kernel_means,
    "LVQ": _lvq,
    "MiniBatchKMeans": _mini_batch,
    "Pipeline": _pipeline,
    "Preparation": _preparation,
    "SammonMapping": _sammon,
    "SelfOrganizingMap": _map,
    "VectorQuantizer": _codebook,
}


def check_state(estimator: Any) -> None:
    """Raise a ValueError that names the first attribute which the estimator could not use."""
    state = _State(type(estimator).__name__, vars(estimator))
    state.lengths |= {"1": 1, "2": 2, "4": 4}
    for name in state.values:
        state.require(name, not callable(getattr(type(estimator), name, None)), "an attribute")
    if state.owner != "Pipeline":
        if not any(name.endswith("_") for name in state.values):
            return
        if state.owner != "VectorQuantizer" or state.values.get("block_") == ():
            state.lengths["d"] = state.value("n_features_in_", Integral)
        if "feature_names_in_" in state.values:
            names = state.array("feature_names_in_", "d")
            state.require("feature_names_in_", all(isinstance(n, str) for n in names), "text")
    try:
        _CHECKS[state.owner](state)
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"{state.owner} has a value of the wrong kind ({error})") from error

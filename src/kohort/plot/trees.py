"""The picture of a tree."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from kohort._algorithms.trees.cuts import children_of, cut_by_count, first_positions, node_sizes
from kohort._types import Floats, Integers
from kohort.estimators._parameters import one_of, whole_number
from kohort.estimators._trees import checked_cut, checked_tree, leaf_names

_ABOVE_THE_CUT = -1
_NAMED_IN_FULL = 80
_BRANCHES_OF_A_LARGE_TREE = 40
_MOST_NAMES = 400
_LONGEST_NAME = 32


class _Layout(NamedTuple):
    """The nodes that stand for leaves, in order, and where every node that is drawn lies."""

    tips: Integers
    positions: Floats
    heights: Floats


def branches_to_draw(n_leaves: int, n_clusters: int) -> int:
    """All the leaves of a small tree; of a large one, enough branches to show the cut."""
    if n_leaves <= _NAMED_IN_FULL:
        return n_leaves
    return min(max(_BRANCHES_OF_A_LARGE_TREE, n_clusters), _MOST_NAMES // 2)


def inches_for(branches: int) -> float:
    """The room in which their names are legible."""
    return min(0.16 * branches + 1.5, 30)


def _lay_out(tree: Floats, count: int) -> _Layout:
    n, children = len(tree) + 1, children_of(tree)
    tips = np.unique(cut_by_count(tree, count).tops[:n])
    tips = tips[first_positions(tree, node_sizes(tree))[tips].argsort()]
    positions, heights = np.zeros(2 * n - 1), np.r_[np.zeros(n), tree[:, 2]]
    positions[tips], heights[tips] = np.arange(count), 0
    for t in range(n - count, n - 1):
        positions[n + t] = (positions[children[t, 0]] + positions[children[t, 1]]) / 2
    return _Layout(tips, positions, heights)


def _over_nodes(tree: Floats, values: Integers, combine: Any) -> Integers:
    """Extend the leaves' values to the merges."""
    nodes = values.tolist()
    for left, right in children_of(tree).tolist():
        nodes.append(combine(nodes[left], nodes[right]))
    return np.array(nodes)


def _leaf_clusters(
    model: Any, tree: Floats, n_clusters: int | None, height: float | None
) -> Integers:
    leaves = getattr(model, "leaves_", None)
    if n_clusters is None and height is None:
        return getattr(model, "leaf_labels_", np.zeros(len(tree) + 1, int))
    if leaves is None:
        return checked_cut(tree, n_clusters, height).labels
    labels = np.zeros(len(tree) + 1, int)
    labels[leaves] = model.cut(n_clusters, height=height)
    return labels


def _branches(tree: Floats, layout: _Layout) -> tuple[Floats, Integers]:
    """From each node up to its parent, as three corners; and those nodes."""
    n, first = len(tree) + 1, len(tree) + 1 - len(layout.tips)
    nodes, parents = children_of(tree)[first:].ravel(), np.arange(n + first, 2 * n - 1).repeat(2)
    along = layout.positions[np.c_[nodes, nodes, parents]]
    return np.stack([along, layout.heights[np.c_[nodes, parents, parents]]], axis=2), nodes


def _tip_name(name: str, among_counts: bool) -> str:
    name = f"row {name}" if among_counts and name.isdecimal() else name
    name = "".join(c if c.isprintable() else " " for c in name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _colour(cluster: int) -> str:
    return "0.35" if cluster == _ABOVE_THE_CUT else f"C{cluster}"


def _name_tips(ax: Axes, upright: bool, texts: list[str], clusters: Integers) -> None:
    axis, pixels = (ax.xaxis, ax.bbox.width) if upright else (ax.yaxis, ax.bbox.height)
    room = pixels * 72 / ax.figure.dpi / len(texts)  # in points
    shown = range(len(texts) if len(texts) <= _MOST_NAMES and room > 2.5 else 0)
    is_turned = upright and max(map(len, texts)) * 6 > room
    style: dict[str, Any] = {
        "fontsize": min(10, 0.9 * room),
        "rotation": 90 * is_turned,
        "parse_math": False,
    }
    axis.set_ticks(shown, [texts[tip] for tip in shown], **style)
    axis.set_tick_params(length=0)
    for text, cluster in zip(axis.get_ticklabels(), clusters, strict=False):
        text.set_color(_colour(cluster))


def dendrogram(
    tree: Any,
    n_clusters: int | None = None,
    *,
    height: float | None = None,
    labels: Iterable[object] | None = None,
    max_leaves: int | None = None,
    orientation: str = "top",
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree, with a colour for each cluster of a cut and a dashed line where it falls.

    Parameters
    ----------
    tree : linkage matrix or fitted tree estimator
    n_clusters : int, optional
    height : float, optional
        The cut, by one or the other. By default an estimator's own, and none for a matrix.
    labels : sequence, optional
        The leaves' names; by default, their numbers.
    max_leaves : int, optional
        The most branches to draw; one that stands for several rows shows their number. By default,
        a tree of up to 80 leaves is drawn in full, and a larger one as its top 40 branches.
    orientation : {"top", "right"}, default="top"
        Where the root is. Long names read best with the root on the right.
    ax : Axes, optional
    """
    model, tree = tree, checked_tree(tree)
    n, upright = len(tree) + 1, one_of("orientation", orientation, ("top", "right")) == "top"
    names, leaf_clusters = leaf_names(labels, n), _leaf_clusters(model, tree, n_clusters, height)
    k = int(leaf_clusters.max()) + 1
    if max_leaves is None:
        max_leaves = branches_to_draw(n, k)
    layout = _lay_out(tree, min(n, whole_number("max_leaves", max_leaves)))
    clusters = _over_nodes(tree, leaf_clusters, lambda a, b: a if a == b else _ABOVE_THE_CUT)
    leaves = getattr(model, "leaves_", None)
    sizes = (
        node_sizes(tree) if leaves is None else _over_nodes(tree, np.bincount(leaves), int.__add__)
    )
    is_named = leaves is None or labels is not None
    texts = [
        _tip_name(names[tip], len(layout.tips) < n)
        if tip < n and is_named
        else f"({sizes[tip]:,.0f})"
        for tip in layout.tips
    ]

    if ax is None:
        span = inches_for(len(texts))
        ax = plt.subplots(
            figsize=(max(span, 5), 4.5) if upright else (7, span), layout="constrained"
        )[1]
    corners, nodes = _branches(tree, layout)
    colours = [_colour(cluster) for cluster in clusters[nodes]]
    segments = list(corners if upright else corners[..., ::-1])
    ax.add_collection(
        LineCollection(segments, colors=colours, linewidths=1.3, capstyle="projecting")
    )
    is_above = clusters[n:] == _ABOVE_THE_CUT
    below, above = tree[~is_above, 2].max(initial=0), tree[is_above, 2].min(initial=np.inf)
    if height is not None or below < above < np.inf:  # where heights fall, no line makes the cut
        level = (below + above) / 2 if height is None else height
        (ax.axhline if upright else ax.axvline)(level, color="0.6", linestyle="--", linewidth=1)
    across, up = (-0.7, len(texts) - 0.3), (0, 1.04 * tree[:, 2].max(initial=0) or 1)
    note = "(n): a branch of n rows" if len(texts) < n or not is_named else ""
    if upright:
        ax.set(xlim=across, ylim=up, xlabel=note, ylabel="Height")
    else:
        ax.set(xlim=up, ylim=across[::-1], xlabel="Height", ylabel=note)
    ax.spines[["top", "right", "bottom" if upright else "left"]].set_visible(False)
    _name_tips(ax, upright, texts, clusters[layout.tips])
    return ax

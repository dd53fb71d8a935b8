import io

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

import kohort
from tests.support import blobs


def drawn(*arguments, **options):
    ax = kohort.plot.dendrogram(*arguments, **options, ax=Figure().add_subplot())
    ax.figure.savefig(io.BytesIO(), dpi=20)
    return ax


def test_leaves_lie_in_scipys_order_in_their_clusters_colours():
    X, groups = blobs(30, 2, 3, spread=30)
    model = kohort.AgglomerativeClustering(3).fit(X)
    ax, order = drawn(model), hierarchy.leaves_list(model.linkage_)
    assert [int(text.get_text()) for text in ax.get_xticklabels()] == order.tolist()
    assert [text.get_color() for text in ax.get_xticklabels()] == [f"C{g}" for g in groups[order]]
    assert set(map(to_hex, ax.collections[0].get_colors())) == set(
        map(to_hex, ["C0", "C1", "C2", "0.35"])
    )
    assert ax.lines[0].get_ydata()[0] == pytest.approx(model.distances_[-3:-1].mean())


def test_corners_and_names():
    tree, names = kohort.linkage(np.c_[[0, 1, 5]], "single"), ["$a", "$\\frac$", "x" * 99]
    ax = drawn(tree, height=2, labels=names, orientation="right")
    assert [text.get_text() for text in ax.get_yticklabels()] == ["x" * 31 + "…", *names[:2]]
    assert ax.collections[0].get_segments()[3].tolist() == [[1, 1.5], [4, 1.5], [4, 0.75]]


@pytest.mark.parametrize(
    "model",
    [
        kohort.AgglomerativeClustering(4),
        kohort.AgglomerativeClustering(4, n_micro_clusters=100),
        kohort.DivisiveClustering(40, compute_full_tree=False),
    ],
)
def test_a_large_tree_shows_its_top_with_counts_of_rows(model):
    ax = drawn(model.fit(blobs(2000, 2, 4)[0]), 3)
    counts = [int(text.get_text().strip("()")) for text in ax.get_xticklabels()]
    assert (len(counts), sum(counts)) == (40, 2000)
    assert {text.get_color() for text in ax.get_xticklabels()} == {"C0", "C1", "C2"}


def test_the_deepest_and_the_smallest_tree():
    deep = kohort.linkage(np.arange(3000.0)[:, None] ** 2, "single")
    assert len(drawn(deep, 2, max_leaves=3000).collections[0].get_segments()) == 2 * 2999
    assert drawn(kohort.linkage([[0]])).get_xticklabels()[0].get_text() == "0"

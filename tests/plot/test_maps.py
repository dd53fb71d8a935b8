"""The pictures of maps show the fitted values."""

import io
import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial.distance import pdist

from kohort import SammonMapping, SelfOrganizingMap, plot
from tests.estimators.test_som import crosses_itself
from tests.support import blobs

X, GROUPS = blobs(90, 3, 3, spread=30)


def drawn(picture, *arguments):
    ax = picture(*arguments, ax=Figure().add_subplot())
    ax.figure.savefig(io.BytesIO(), dpi=20)
    return ax


@pytest.mark.parametrize(
    ("shape", "topology"), [(7, "rectangular"), ((4, 5), "hexagonal"), ((3, 2, 2), "rectangular")]
)
def test_each_unit_has_a_tile_of_its_own_with_its_value(shape, topology):
    som = SelfOrganizingMap(shape, topology=topology).fit(X)
    tiles = drawn(plot.u_matrix, som).collections[0]
    assert np.array_equal(tiles.get_array(), som.u_matrix_.ravel())
    centres = [path.vertices[:-1].mean(axis=0) for path in tiles.get_paths()]
    assert pdist(centres).min() == pytest.approx(1)
    counts = drawn(plot.hits, som, X[:30]).collections[0].get_array().filled(0)
    assert np.array_equal(counts, np.bincount(som.labels_[:30], minlength=len(counts)))
    panels = drawn(plot.component_planes, som, ["a", "$b^$", "c"]).child_axes
    assert np.array_equal(panels[1].collections[0].get_array(), som.cluster_centers_[:, 1])
    assert panels[1].get_title() == "$b^$"


def test_the_class_map_colours_units_by_their_rows():
    som = SelfOrganizingMap((5, 5)).fit(X)
    ax = drawn(plot.class_map, som, X, np.array(["$a^$", "_b", "c"])[GROUPS])
    colours = ax.collections[1].get_facecolors()[som.labels_]
    assert list(map(to_hex, colours)) == [to_hex(f"C{group}") for group in GROUPS]
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()] == ["$a^$", "_b", "c"]


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_the_lattice_links_neighbours(columns):
    som = SelfOrganizingMap((3, 4)).fit(X[:, :columns])
    _, links, units = drawn(plot.lattice, som, X[:, :columns]).collections
    assert len(links.get_segments()) == 3 * 3 + 2 * 4
    assert np.array_equal(links.get_segments()[1], units.get_offsets()[[0, 4]])


def test_the_shepard_diagram_pairs_up_distances():
    mapping = SammonMapping(metric="manhattan").fit(X)
    points = drawn(plot.shepard, mapping, X).collections[0].get_offsets()
    np.testing.assert_allclose(points, np.c_[pdist(X, "cityblock"), pdist(mapping.embedding_)])


def test_the_example_animates_a_chain_untangling(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["untangle.py", str(tmp_path / "chain.gif")])
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "untangle.py"))
    assert crosses_itself(example["tangle"])
    assert not crosses_itself(example["chain"].cluster_centers_)
    with Image.open(tmp_path / "chain.gif") as film:
        assert film.n_frames == 51

"""Pictures of a self-organizing map."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_array, check_is_fitted

from kohort._types import Floats, MatrixLike

if TYPE_CHECKING:
    from kohort.estimators.som import SelfOrganizingMap

_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_ANGLES = np.arange(6) * np.pi / 3
_HEXAGON = np.c_[np.sin(_ANGLES), np.cos(_ANGLES)] / np.sqrt(3)
_EMPTY = "#eeeeee"
_RIDGES = ListedColormap(colormaps["bone"](np.linspace(0.92, 0, 256)))  # white would hide tiles
_MOST_POINTS = 5000
_MOST_CLASSES = 20
_MOST_PLANES = 24


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _cells(som: "SelfOrganizingMap", ax: Axes, sizes: Any = 1.0, **style: Any) -> PolyCollection:
    """A tile for each unit, row 0 on top. More than two dimensions are drawn slice by slice."""
    check_is_fitted(som)
    units, shape = som.lattice_, (1, *som.shape_)
    y, x = np.c_[np.zeros(len(units)), units.positions][:, -2:].T
    across = math.ceil(math.sqrt(math.prod(shape[:-2])))
    down, right = np.divmod(np.arange(len(units)) // math.prod(shape[-2:]), across)
    centres = np.c_[x + right * (shape[-1] + 1), y + down * (shape[-2] + 1)]
    outline = (_HEXAGON if units.hexagonal else _SQUARE) * np.reshape(sizes, (-1, 1, 1))
    tiles = PolyCollection(list(centres[:, None] + outline), edgecolors="face", lw=0.3, **style)
    ax.add_collection(tiles)
    (left, top), (rightmost, bottom) = centres.min(axis=0) - 0.6, centres.max(axis=0) + 0.6
    ax.set(xlim=(left, rightmost), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    return tiles


def _shade(som: "SelfOrganizingMap", values: Floats, ax: Axes, label: str, cmap: Any) -> Axes:
    tiles = _cells(som, ax, array=np.ravel(values), cmap=cmap)
    is_chain = len(som.shape_) == 1 or som.shape_[0] * 4 < som.shape_[-1]
    bar = ax.inset_axes((0, -0.6, 1, 0.3) if is_chain else (1.04, 0, 0.06, 1))
    side = "bottom" if is_chain else "right"
    ticks = MaxNLocator(4, integer=True)
    ax.figure.colorbar(tiles, bar, location=side, label=label, ticks=ticks)
    return ax


def u_matrix(som: "SelfOrganizingMap", ax: Axes | None = None) -> Axes:
    """Draw each unit's mean distance to its neighbours: dark ridges part the groups."""
    check_is_fitted(som)
    return _shade(som, som.u_matrix_, _axes(ax), "Distance to neighbours", _RIDGES)


def hits(som: "SelfOrganizingMap", X: MatrixLike = None, ax: Axes | None = None) -> Axes:
    """Draw how many rows of `X`, or of the training rows, each unit wins. Idle units are grey."""
    check_is_fitted(som)
    counts = som.hits_ if X is None else np.bincount(som.predict(X), minlength=som.hits_.size)
    colours = colormaps["viridis_r"].with_extremes(bad=_EMPTY)
    return _shade(som, np.ma.masked_equal(counts, 0), _axes(ax), "Rows", colours)


def component_planes(
    som: "SelfOrganizingMap",
    names: Sequence[str] | None = None,
    values: MatrixLike = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each column's value across the map, in a panel of its own.

    `values` replaces the codebook, such as with one in the original units. Of more than 24 columns,
    those that vary most in the codebook are drawn.
    """
    check_is_fitted(som)
    values = som.cluster_centers_ if values is None else np.asarray(values)
    if names is None:
        names = getattr(som, "feature_names_in_", [f"x{j}" for j in range(values.shape[1])])
    if values.shape != (len(som.cluster_centers_), len(names)):
        raise ValueError(f"There are {len(names)} names for values of shape {values.shape}.")
    judged = som.cluster_centers_ if values.shape == som.cluster_centers_.shape else values
    shown = np.sort(np.argsort(-judged.std(axis=0), kind="stable")[:_MOST_PLANES])
    across = math.ceil(math.sqrt(len(shown)))
    down = math.ceil(len(shown) / across)
    if ax is None:
        ax = plt.subplots(figsize=(2.4 * across, 2.2 * down), layout="constrained")[1]
    ax.set_axis_off()
    for at, column in enumerate(shown):
        row, place = divmod(at, across)
        box = (place + 0.03) / across, 1 - (row + 0.96) / down, 0.66 / across, 0.8 / down
        panel = _shade(som, values[:, column], ax.inset_axes(box), "", "viridis")
        panel.set_title(str(names[column])[:26], size="small", parse_math=False)
        panel.child_axes[0].tick_params(labelsize="x-small")
    return ax


def class_map(
    som: "SelfOrganizingMap", X: MatrixLike, y: MatrixLike, ax: Axes | None = None
) -> Axes:
    """Colour each unit by the commonest class of its rows. A tile's area is that class's share."""
    winners, (classes, numbers) = som.predict(X), np.unique(y, return_inverse=True)
    if len(numbers) != len(winners):
        raise ValueError(f"y has {len(numbers)} labels, but X has {len(winners)} rows.")
    votes, ax = np.zeros((som.hits_.size, len(classes))), _axes(ax)
    np.add.at(votes, (winners, numbers), 1)
    colours: Any = [f"C{number}" for number in range(len(classes))]
    if len(classes) > 10:
        colours = colormaps["tab20" if len(classes) <= 20 else "turbo"].resampled(len(classes))
        colours = colours(np.arange(len(classes)))
    _cells(som, ax, facecolors=_EMPTY)
    sizes, best = (
        np.sqrt(votes.max(axis=1) / np.maximum(votes.sum(axis=1), 1)),
        votes.argmax(axis=1),
    )
    _cells(som, ax, sizes, facecolors=[colours[number] for number in best]).set_linewidth(0)
    named = np.sort(np.argsort(-votes.sum(axis=0), kind="stable")[: 2 * _MOST_CLASSES])
    legend = ax.legend(
        [Patch(color=colours[number]) for number in named],
        [f" {str(classes[number])[:24]}" for number in named],  # a leading "_" would hide a name
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        ncols=math.ceil(len(named) / 14),
        fontsize="small",
    )
    plt.setp(legend.get_texts(), parse_math=False)
    return ax


def lattice(som: "SelfOrganizingMap", X: MatrixLike, ax: Axes | None = None) -> Axes:
    """Draw the units and their links over the rows, on the first two principal components.

    Two columns are drawn as they are. Of more than 5,000 rows, a sample is drawn.
    """
    check_is_fitted(som)
    titles, X, ax = list(getattr(X, "columns", ("x0", "x1"))), check_array(X), _axes(ax)
    if X.shape[1] != som.n_features_in_:
        raise ValueError(f"X has {X.shape[1]} columns, but the map has {som.n_features_in_}.")
    points, units = (
        X[np.random.default_rng(0).permutation(len(X))[:_MOST_POINTS]],
        som.cluster_centers_,
    )
    if X.shape[1] == 1:
        numbers = np.arange(len(units))
        points, units = np.c_[points, som.predict(points)], np.c_[units, numbers]
        titles = [titles[0], "Unit"]
    elif X.shape[1] > 2:
        pca, titles = PCA(2, random_state=0).fit(points), ["Component 1", "Component 2"]
        points, units = pca.transform(points), pca.transform(units)
    area = float(np.clip(4000 / len(points), 2, 16))
    ax.scatter(points[:, 0], points[:, 1], area, "C0", alpha=0.4, linewidths=0, rasterized=True)
    ax.add_collection(LineCollection(list(units[som.lattice_.edges().T]), colors="0.15", lw=0.8))
    ax.scatter(units[:, 0], units[:, 1], min(1500 / len(units), 30), "C3", linewidths=0, zorder=3)
    ax.set_xlabel(str(titles[0]), parse_math=False)
    ax.set_ylabel(str(titles[1]), parse_math=False)
    return ax

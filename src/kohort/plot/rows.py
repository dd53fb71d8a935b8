"""A flat view of the groups."""

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_array

from kohort._types import MatrixLike

_MOST_POINTS = 5000
_MOST_NAMES = 50


def groups(X: MatrixLike, labels: MatrixLike, ax: Axes | None = None) -> Axes:
    """Draw the rows, coloured by group, on their first two principal components.

    One or two columns are drawn as they are. Of more than 5,000 rows, a sample is drawn.
    """
    names, numbers = np.unique(labels, return_inverse=True)
    titles = [str(name) for name in getattr(X, "columns", ("x0", "x1"))]
    X, rng = check_array(X, ensure_all_finite="allow-nan"), np.random.default_rng(0)
    rows = rng.choice(len(X), min(len(X), _MOST_POINTS), replace=False)
    points, numbers = X[rows], numbers[rows]
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    if points.shape[1] == 1:
        points, titles = np.c_[points, rng.random(len(points))], [titles[0], ""]
        ax.set_yticks([])
    elif points.shape[1] > 2:
        pca = PCA(2, random_state=0)
        points = pca.fit_transform(points)
        shares = enumerate(pca.explained_variance_ratio_, 1)
        titles = [f"Component {at} ({share:.0%} of the variance)" for at, share in shares]
    colours = [f"C{number}" for number in numbers]
    area = float(np.clip(6000 / len(points), 3, 30))
    ax.scatter(points[:, 0], points[:, 1], area, colours, alpha=0.7, linewidths=0, rasterized=True)
    halo = [withStroke(linewidth=3, foreground="white")]
    for number in np.unique(numbers)[:_MOST_NAMES] if len(names) > 1 else ():
        x, y = np.nanmedian(points[numbers == number], axis=0)
        name = str(names[number])
        ax.text(
            x, y, name, ha="center", va="center", weight="bold", path_effects=halo, parse_math=False
        )
    ax.set_xlabel(titles[0], parse_math=False)
    ax.set_ylabel(titles[1], parse_math=False)
    return ax

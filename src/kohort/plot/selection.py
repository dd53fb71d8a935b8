"""Pictures for choosing k and judging a clustering."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kohort._types import MatrixLike
from kohort.selection import ChoiceOfK

_TITLES = {
    "inertia": "Cost (look for the elbow)",
    "silhouette": "Silhouette (higher is better)",
    "gap": "Gap (higher is better)",
    "calinski_harabasz": "Calinski–Harabasz (higher is better)",
    "davies_bouldin": "Davies–Bouldin (lower is better)",
    "bic": "BIC (lower is better)",
    "partition_coefficient": "Partition coefficient (higher is better)",
    "xie_beni": "Xie–Beni (lower is better)",
}


def choice_of_k(result: ChoiceOfK, ax: Any = None) -> Any:
    """Draw each criterion against k, with a line at the recommendation and a ring at its own pick.

    `ax` is one Axes or several; criteria are drawn until they run out. Returns them.
    """
    names = [name for name in _TITLES if name in result.scores]
    if ax is None:
        lines = -(-len(names) // 2)
        figure = plt.figure(figsize=(7.5, 2.1 * lines), layout="constrained")
        ax = np.array([figure.add_subplot(lines, 2, at + 1) for at in range(len(names))])
    for axes, name in zip(np.ravel(ax), names, strict=False):
        values = result.scores[name]
        axes.axvline(result.k, color="0.75", linestyle="--")
        axes.plot(list(values), list(values.values()), marker=".")
        if (pick := result.best.get("elbow" if name == "inertia" else name)) is not None:
            axes.plot(pick, values[pick], "o", color="C3", fillstyle="none", markersize=10)
        axes.set_title(_TITLES[name], fontsize="medium")
        axes.set_xlabel("k")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def silhouettes(values: MatrixLike, labels: MatrixLike, ax: Axes | None = None) -> Axes:
    """Draw the rows' silhouettes, sorted within each cluster, with a line at their mean."""
    values, (names, numbers) = np.asarray(values), np.unique(labels, return_inverse=True)
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    top, middles = 0.0, []
    for number in range(len(names)):
        own = values[numbers == number]
        steps = np.linspace(0, 1, 200)
        ax.fill_betweenx(top + steps * len(own), np.quantile(own, 1 - steps), color=f"C{number}")
        middles.append(top + len(own) / 2)
        top += len(own) + len(values) / 100
    ax.axvline(values.mean(), color="0.3", linestyle="--")
    ax.set_yticks(middles, map(str, names), parse_math=False)
    ax.set(xlabel="Silhouette", ylabel="Cluster", ylim=(top, 0))
    return ax

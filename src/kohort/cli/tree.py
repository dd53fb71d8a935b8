"""``kohort tree``."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Option

from kohort.cli._options import Json, Model, Output, PreparationOptions, Quiet, Report, Seed, Table
from kohort.cli._session import session

if TYPE_CHECKING:
    from kohort._types import Floats
    from kohort.cli._table import Prepared

# fmt: off
_LinkageName = Literal[
    "ward", "single", "complete", "average", "weighted", "centroid", "median", "diana", "bisecting"
]
# fmt: on
_LINKAGES = (
    "Bottom-up: ward, single, complete, average, weighted, centroid or median. "
    "Top-down: diana, or bisecting (k-means)."
)
_COUNT = "Cut into this many groups. By default, as many as the rows seem to form."
_MICRO = "For very many rows: build the tree over N k-means centres."
_SPLITTERS = {"diana": "diana", "bisecting": "kmeans"}


def _estimator(linkage: str, metric: str, micro_clusters: int | None, seed: int) -> Any:
    import kohort

    shared: dict[str, Any] = {"metric": metric, "random_state": seed}
    if linkage not in _SPLITTERS:
        return kohort.AgglomerativeClustering(
            1, linkage=linkage, n_micro_clusters=micro_clusters, **shared
        )
    return kohort.DivisiveClustering(
        1, splitter=_SPLITTERS[linkage], compute_full_tree=True, **shared
    )


def _fit(
    estimator: Any, X: "Floats", k: int | None, height: float | None, seed: int
) -> tuple[Any, str]:
    """The tree with its cut, and a sentence about that."""
    import kohort

    if k is None and height is None:
        most = min(20, getattr(estimator, "n_micro_clusters", None) or 20)
        choice = kohort.choose_k(X, estimator, k=range(1, most + 1), random_state=seed)
        return choice.model, f"{choice.verdict} For another cut, give -k or --height."
    if k is not None and k > len(X):
        raise ValueError(f"-k {k} asks for more groups than there are rows ({len(X)}).")
    # A merge at exactly that height is made, as by the library's `cut`.
    threshold = None if height is None else math.nextafter(height, math.inf)
    found = estimator.set_params(n_clusters=k, distance_threshold=threshold).fit(X).n_clusters_
    where = "" if height is None else f" at height {height:g}"
    return estimator, f"The cut{where} gives {found:,} group{'s' * (found > 1)}."


def _leaf_names(data: "Prepared", fitted: Any, column: str | None) -> list[str]:
    import numpy as np

    if fitted.leaves_ is not None:
        sizes = np.bincount(fitted.leaves_).tolist()
        return [f"{size:,} row{'s' * (size > 1)} (leaf {leaf})" for leaf, size in enumerate(sizes)]
    return data.row_names() if column is None else data.column(column).fill_null("").to_list()


def tree(
    source: Table,
    linkage: Annotated[_LinkageName, Option(metavar="NAME", help=_LINKAGES)] = "ward",
    k: Annotated[int | None, Option("-k", min=1, metavar="N", help=_COUNT)] = None,
    height: Annotated[float | None, Option(min=0, help="Or cut at this height.")] = None,
    metric: Annotated[str, Option(help="Or manhattan, cosine, correlation, ...")] = "euclidean",
    names: Annotated[str | None, Option(metavar="COLUMN", help="What names the rows.")] = None,
    micro_clusters: Annotated[int | None, Option(min=2, metavar="N", help=_MICRO)] = None,
    newick: Annotated[Path | None, Option(help="Write the whole tree as Newick text.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the tree to a .png, .svg or .pdf.")] = None,
    output: Output = None,
    model: Model = None,
    report: Report = None,
    options: PreparationOptions = PreparationOptions(),
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Build a tree of a table's rows, show it, and cut it into groups.

    Example: kohort tree example:wine -k 3 --plot wine.png --newick wine.nwk
    """
    if k is not None and height is not None:
        raise BadParameter("give one of -k and --height, not both.", param_hint="--height")
    if micro_clusters and linkage in _SPLITTERS:
        raise BadParameter("only a bottom-up linkage takes it.", param_hint="--micro-clusters")
    if metric == "precomputed":
        raise BadParameter("the table must hold rows, not distances.", param_hint="--metric")
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BadParameter("the name must end in .png, .svg or .pdf.", param_hint="--plot")
    with session(as_json=as_json, quiet=quiet) as run:
        from kohort.cli import _tree_views as views
        from kohort.cli._explain import group_sections, tell_groups
        from kohort.cli._table import naming, prepare

        outputs = output, model, report, newick, plot
        data = prepare(run, source, options, *outputs, reserve=[names] if names else ())
        with run.working("Building the tree"), naming(source):
            estimator = _estimator(linkage, metric, micro_clusters, seed)
            fitted, verdict = _fit(estimator, data.X, k, height, seed)
        leaves, labels = _leaf_names(data, fitted, names), fitted.labels_
        run.result |= {"linkage": linkage, "verdict": verdict}
        data.write(output, {"cluster": labels})
        data.save(model, fitted, labels)
        views.write_newick(run, newick, fitted, leaves)
        views.write_plot(run, plot, fitted, leaves)
        views.tell_tree(run, fitted, leaves)
        run.say(verdict)
        groups = tell_groups(data, labels)
        if report:
            sections = [
                views.tree_section(fitted, leaves),
                *group_sections(data, labels, groups, {}),
            ]
            lead = f"{verdict} The tree of {len(labels):,} rows was built by the {linkage} method."
            data.report(report, "The tree of", lead, sections)

"""Showing a fitted tree: on the terminal, as files, and in a report."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Console
from rich.text import Text
from rich.tree import Tree

import kohort
from kohort._algorithms.trees.cuts import children_of, cut_by_count
from kohort.cli._session import Session, printable
from kohort.explanation.wording import readable
from kohort.io.files import replacing

if TYPE_CHECKING:
    from kohort.report import Section

_PRINTED_IN_FULL = 24
_PRINTED_BRANCHES = 8
_LISTED_MERGES = 20


def _last_merges(fitted: Any) -> list[tuple[int, float]]:
    """For each small number of groups, the height of the merge that leaves one fewer."""
    return list(enumerate(fitted.linkage_[: -_LISTED_MERGES - 1 : -1, 2].tolist(), start=2))


def tell_tree(run: Session, fitted: Any, names: list[str]) -> None:
    """Print the top of the tree as an outline, and put its heights in the JSON result."""
    tree, n = fitted.linkage_, fitted.n_leaves_
    run.result |= {"leaves": n, "heights": [height for _, height in _last_merges(fitted)]}
    if run.as_json:
        return
    shown = min(max(fitted.n_clusters_, _PRINTED_BRANCHES), _PRINTED_IN_FULL)
    count, children = n if n <= _PRINTED_IN_FULL else shown, children_of(tree)
    tips = cut_by_count(tree, count).tops[:n]
    tips = tips if fitted.leaves_ is None else tips[fitted.leaves_]

    def outline(node: int) -> Tree:
        if node >= 2 * n - count:
            branch = Tree(Text(f"height {readable(tree[node - n, 2])}"))
            branch.children += map(outline, children[node - n])
            return branch
        labels = fitted.labels_[tips == node]
        name = printable(names[node]) if node < n else f"{len(labels):,} rows"
        name = f"row {name}" if name.isdecimal() else name
        groups = np.unique(labels)
        where = f"group {groups[0]}" if len(groups) == 1 else f"{len(groups):,} groups"
        return Tree(Text(f"{name}: {where}"))

    Console().print(outline(2 * n - 2))


def write_newick(run: Session, path: Path | None, fitted: Any, names: list[str]) -> None:
    """Write the whole tree, if a file was asked for."""
    if path:
        with replacing(path) as draft:
            draft.write_text(f"{kohort.to_newick(fitted, names)}\n", encoding="utf-8")
        run.note(f"Wrote the tree to {path}.")


def _draw(fitted: Any, names: list[str], ax: Any) -> None:
    labels = names if fitted.leaves_ is None else None
    kohort.plot.dendrogram(fitted, labels=labels, orientation="right", ax=ax)


def _inches(fitted: Any) -> tuple[float, float]:
    from kohort.plot.trees import branches_to_draw, inches_for

    return 8, inches_for(branches_to_draw(fitted.n_leaves_, fitted.n_clusters_))


def write_plot(run: Session, path: Path | None, fitted: Any, names: list[str]) -> None:
    """Draw the dendrogram, if a file was asked for."""
    if path:
        from matplotlib.figure import Figure

        figure = Figure(_inches(fitted), layout="constrained")
        _draw(fitted, names, figure.add_subplot())
        with replacing(path) as draft, warnings.catch_warnings(record=True) as missing_glyphs:
            figure.savefig(draft, dpi=150)
        if missing_glyphs:
            run.warn(
                f"The font of {path} lacks some letters of the names. --report shows them all."
            )
        run.note(f"Drew the tree to {path}.")


def tree_section(fitted: Any, names: list[str]) -> "Section":
    """A report's dendrogram, and the heights to choose another cut by."""
    from kohort.report import Grid, Picture, Section

    reading = (
        "Rows that join near the left are alike. Each colour is a group; a long branch before a "
        "join marks groups that are well apart."
    )
    picture = Picture(lambda ax: _draw(fitted, names, ax), reading, _inches(fitted))
    header = "Groups", "Height at which two of them join"
    return Section(
        "The tree", [picture, Grid(header, _last_merges(fitted), "Other cuts", folded=True)]
    )

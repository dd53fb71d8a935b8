"""A model file, applied to the rows of a table."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from kohort._types import Array
from kohort.cli._explain import label_columns
from kohort.cli._prototypes import unit_columns
from kohort.cli._session import Session
from kohort.explanation.novelty import far_rows, shift_of
from kohort.explanation.wording import percent
from kohort.io.models import load
from kohort.preparation import Column, Preparation
from kohort.preparation.frames import listed

_MOST_WARNINGS = 10


class SavedModel:
    """An estimator with the preparation before it.

    An estimator that was saved alone gets its columns as they are: by name if it knows their
    names, and otherwise in order.
    """

    def __init__(self, path: Path, decimal: str | None = None) -> None:
        model = self.estimator = load(path)
        self.reach, self.decimal = getattr(model, "reach_", None), decimal
        self.unit_clusters = getattr(model, "unit_clusters_", None)
        self.preparation: Preparation | None = None
        if isinstance(model, Pipeline) and len(model) > 1 and isinstance(model[0], Preparation):
            self.preparation = model[0].set_params(decimal=decimal)
            self.estimator = model[1] if len(model) == 2 else model[1:]
        if isinstance(model, Preparation) or not hasattr(self.estimator, "n_features_in_"):
            raise ValueError(f"{path} holds no model that was fitted to a table.")

    def read(self, cells: pl.DataFrame, first_row: int = 1) -> pl.DataFrame:
        """The clean values of the columns that the model needs."""
        return self.match(cells.columns).read(cells, first_row)

    def match(self, present: list[str]) -> Preparation:
        """The preparation. An estimator that was saved alone gets one for these columns."""
        if self.preparation is None:
            names = list(getattr(self.estimator, "feature_names_in_", present))
            if len(names) != (needed := self.estimator.n_features_in_):
                raise ValueError(
                    f"The model was saved without column names and needs exactly {needed} columns; "
                    f"the table has {len(names)}."
                )
            self.preparation = Preparation.unchanged(names, self.decimal)
        return self.preparation

    def new_columns(self, values: pl.DataFrame) -> dict[str, Array]:
        """What the model says about each row."""
        assert self.preparation is not None
        X: Any = self.preparation.matrix(values)
        far = {} if self.reach is None else {"far": far_rows(X, self.reach)}
        if hasattr(self.estimator, "feature_names_in_"):
            X = pl.from_numpy(X, list(self.estimator.feature_names_in_), orient="row")
        if is_classifier(self.estimator):
            return {"predicted": self.estimator.predict(X)} | far
        if hasattr(self.estimator, "u_matrix_"):
            units, clusters = self.estimator.predict(X), self.unit_clusters
            grouped = {} if clusters is None else {"cluster": clusters[units]}
            return grouped | unit_columns(self.estimator, units) | far
        if hasattr(self.estimator, "predict"):
            return label_columns(self.estimator, X, self.estimator.predict(X)) | far
        return {f"axis_{at}": x for at, x in enumerate(self.estimator.transform(X).T, 1)} | far

    def tell_differences(
        self, run: Session, values: pl.DataFrame, missing: dict[str, int] | None = None
    ) -> None:
        """Count the gaps, and warn of changed columns. A sample comes with its table's gaps."""
        assert self.preparation is not None
        used: list[Column] = self.preparation.decisions("distance")
        missing = missing or values.null_count().row(0, named=True)
        gaps = [f"{name} ({count:,})" for name, count in missing.items() if count]
        if gaps:
            run.note(f"Filled gaps as when the model was fitted: {listed(gaps)}.")
        shifts = {c.name: shift for c in used if (shift := shift_of(c, values[c.name]))}
        for sentence in list(shifts.values())[:_MOST_WARNINGS]:
            run.warn(sentence)
        if len(shifts) > _MOST_WARNINGS:
            run.warn(f"Also changed: {listed(list(shifts)[_MOST_WARNINGS:])}.")
        run.result |= {"columns": self.preparation.columns_, "shifted": list(shifts)}

    def counts(self, columns: dict[str, Array]) -> dict[Any, int]:
        """The rows that each label got, if the model gives labels."""
        name, labels = next(iter(columns.items()))
        if name not in ("cluster", "predicted"):
            return {}
        found, counts = np.unique(labels, return_counts=True)
        return dict(zip(found.tolist(), counts.tolist(), strict=True))

    def tell_result(self, run: Session, columns: dict[str, Array]) -> None:
        """Print the count of each label, and name the far rows."""
        name, labels = next(iter(columns.items()))
        far = (np.flatnonzero(columns.get("far", ())) + 1).tolist()
        self.tell_counts(run, name, len(labels), self.counts(columns), far, len(far))

    def tell_counts(
        self,
        run: Session,
        name: str,
        n_rows: int,
        counts: dict[Any, int],
        far: list[int],
        n_far: int,
    ) -> None:
        """`tell_result` from totals. `far` may list only the first of the `n_far` far rows."""
        run.result["rows"] = n_rows
        if counts:
            run.table([name, "rows"], [(label, f"{count:,}") for label, count in counts.items()])
            run.result["counts"] = {str(label): count for label, count in counts.items()}
        if name == "cluster":
            k = max(0 if self.reach is None else len(self.reach["radii"]), max(counts) + 1)
            run.result |= {"k": k, "sizes": [counts.get(label, 0) for label in range(k)]}
        if self.reach is not None:
            run.result["far_rows"] = far
        if far:
            rows = ", ".join(map(str, far[:10])) + f" and {n_far - 10:,} more" * (n_far > 10)
            share = percent(n_far / n_rows)
            run.warn(f"Far from every group, so labelled in doubt ({share}): row {rows}.")

"""A model file, applied to the rows of a table."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from kohort._types import Array
from kohort.cli._explain import label_columns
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
        self.preparation: Preparation | None = None
        if isinstance(model, Pipeline) and len(model) > 1 and isinstance(model[0], Preparation):
            self.preparation = model[0].set_params(decimal=decimal)
            self.estimator = model[1] if len(model) == 2 else model[1:]
        if isinstance(model, Preparation) or not hasattr(self.estimator, "n_features_in_"):
            raise ValueError(f"{path} holds no model that was fitted to a table.")

    def read(self, cells: pl.DataFrame, first_row: int = 1) -> pl.DataFrame:
        """The clean values of the columns that the model needs."""
        if self.preparation is None:
            names = list(getattr(self.estimator, "feature_names_in_", cells.columns))
            if len(names) != (needed := self.estimator.n_features_in_):
                raise ValueError(
                    f"The model was saved without column names and needs exactly {needed} columns; "
                    f"the table has {len(names)}."
                )
            self.preparation = Preparation.unchanged(names, self.decimal)
        return self.preparation.read(cells, first_row)

    def new_columns(self, values: pl.DataFrame) -> dict[str, Array]:
        """What the model says about each row."""
        assert self.preparation is not None
        X: Any = self.preparation.matrix(values)
        far = {} if self.reach is None else {"far": far_rows(X, self.reach)}
        if hasattr(self.estimator, "feature_names_in_"):
            X = pl.from_numpy(X, list(self.estimator.feature_names_in_), orient="row")
        if is_classifier(self.estimator):
            return {"predicted": self.estimator.predict(X)} | far
        if hasattr(self.estimator, "predict"):
            return label_columns(self.estimator, X, self.estimator.predict(X)) | far
        return {f"axis_{at}": x for at, x in enumerate(self.estimator.transform(X).T, 1)} | far

    def tell_differences(self, run: Session, values: pl.DataFrame) -> None:
        """Count the gaps, and warn of columns that are not as they were."""
        assert self.preparation is not None
        used: list[Column] = self.preparation.decisions("distance")
        gaps = [f"{cells.name} ({cells.null_count():,})" for cells in values if cells.has_nulls()]
        if gaps:
            run.note(f"Filled gaps as when the model was fitted: {listed(gaps)}.")
        shifts = {c.name: shift for c in used if (shift := shift_of(c, values[c.name]))}
        for sentence in list(shifts.values())[:_MOST_WARNINGS]:
            run.warn(sentence)
        if len(shifts) > _MOST_WARNINGS:
            run.warn(f"Also changed: {listed(list(shifts)[_MOST_WARNINGS:])}.")
        run.result |= {"columns": self.preparation.columns_, "shifted": list(shifts)}

    def tell_result(self, run: Session, columns: dict[str, Array]) -> None:
        """Print the count of each label, and name the far rows."""
        name, labels = next(iter(columns.items()))
        run.result["rows"] = len(labels)
        if name in ("cluster", "predicted"):
            found, counts = (part.tolist() for part in np.unique(labels, return_counts=True))
            run.table([name, "rows"], zip(found, map("{:,}".format, counts), strict=True))
            run.result["counts"] = dict(zip(map(str, found), counts, strict=True))
        if name == "cluster":
            k = 0 if self.reach is None else len(self.reach["radii"])
            sizes = np.bincount(labels, minlength=k).tolist()
            run.result |= {"k": len(sizes), "sizes": sizes}
        if "far" in columns:
            far = (np.flatnonzero(columns["far"]) + 1).tolist()
            run.result["far_rows"] = far
            if far:
                share, rows = percent(len(far) / len(labels)), listed(list(map(str, far)), 10)
                run.warn(f"Far from every group, so labelled in doubt ({share}): row {rows}.")

"""``kohort classify``."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from kohort.cli._options import Json, Model, Output, PreparationOptions, Quiet, Seed, Table
from kohort.cli._session import session

if TYPE_CHECKING:
    from kohort._types import Array, Floats
    from kohort.cli._table import Prepared

_Rule = Literal["glvq", "lvq1", "olvq1", "lvq2.1", "lvq3"]
_PROTOTYPES = "For each class. By default, more for a larger class."
_FOLDS = 5
_MOST_CLASSES_SHOWN = 50
_MOST_PROTOTYPES_SHOWN = 8


def _check_classes(y: "Array", target: str) -> None:
    import numpy as np

    sizes = np.unique(y, return_counts=True)[1]
    if np.count_nonzero(sizes > 1) < 2:
        raise ValueError(
            f"Column {target!r} must name at least two classes of two or more rows each. "
            "Choose another --target."
        )
    if len(sizes) > max(20, len(y) / 4):
        raise ValueError(
            f"Column {target!r} has {len(sizes):,} different values in {len(y):,} rows, so they "
            "are not classes. Choose another --target, or group its values first."
        )


def _held_out(classifier: Any, X: "Floats", y: "Array", seed: int) -> "Array":
    """Each row's prediction by a model that did not see it. Rare classes are dealt out too."""
    import numpy as np
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    shuffled, folds = np.random.default_rng(seed).permutation(len(y)), np.empty(len(y), int)
    folds[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % _FOLDS
    return cross_val_predict(classifier, X, y, cv=PredefinedSplit(folds))


def _tell(data: "Prepared", fitted: Any, y: "Array", guesses: "Array") -> None:
    import numpy as np

    from kohort.cli._prototypes import in_own_units
    from kohort.explanation.wording import readable

    run, labels, is_right = data.run, fitted.prototype_labels_.tolist(), guesses == y
    numbers = np.searchsorted(fitted.classes_, y)
    sizes = np.bincount(numbers)
    recalls = np.bincount(numbers, is_right) / sizes
    classes = [
        {"class": name, "rows": size, "prototypes": labels.count(name), "recall": recall}
        for name, size, recall in zip(
            *(a.tolist() for a in (fitted.classes_, sizes, recalls)), strict=True
        )
    ]
    names, values = in_own_units(data.preparation, fitted.prototypes_)
    run.result |= {
        "accuracy": float(is_right.mean()),
        "classes": classes,
        "prototypes": [
            {"class": label, "values": dict(zip(names, row, strict=True))}
            for label, row in zip(labels, values.tolist(), strict=True)
        ],
    }
    shown = [(c["class"], f"{c['rows']:,}", c["prototypes"], f"{c['recall']:.1%}") for c in classes]
    run.table(["Class", "Rows", "Prototypes", "Recognised"], shown[:_MOST_CLASSES_SHOWN])
    if len(labels) <= _MOST_PROTOTYPES_SHOWN:
        rows = zip(names[:_MOST_CLASSES_SHOWN], values.T.tolist(), strict=False)
        run.table(["Prototype", *labels], [(name, *map(readable, row)) for name, row in rows])
    else:
        run.note("--json lists the prototypes; --prototypes 1 gives few enough to print.")
    run.say(
        f"Accuracy {is_right.mean():.1%} under {_FOLDS}-fold cross-validation. "
        f"Always naming the commonest class would score {sizes.max() / len(y):.1%}."
    )


def classify(
    source: Table,
    target: Annotated[str, Option(metavar="COLUMN", help="The column that names the classes.")],
    prototypes: Annotated[int | None, Option(min=1, metavar="N", help=_PROTOTYPES)] = None,
    rule: Annotated[_Rule, Option(help="How prototypes learn.")] = "glvq",
    output: Output = None,
    model: Model = None,
    options: PreparationOptions = PreparationOptions(),
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Learn a few prototypes for each class (LVQ), and say how well they predict it.

    Example: kohort classify example:wine --target target --model wine.kohort
    """
    with session(as_json=as_json, quiet=quiet) as run:
        import kohort
        from kohort.cli._table import naming, prepare

        data = prepare(run, source, options, output, model, reserve=[target])
        cells = data.column(target)
        if cells.name in data.preparation.columns_:
            raise ValueError(f"The target {cells.name!r} cannot also be a column to compare by.")
        X, y = data.X[cells.is_not_null().to_numpy()], cells.drop_nulls().to_numpy()
        if gaps := cells.null_count():
            run.note(f"Rows without a class are predicted, but not learned from: {gaps:,}.")
        fitted = kohort.LVQ(prototypes or "auto", rule=rule, random_state=seed)
        with run.working("Learning and cross-validating"), naming(source):
            _check_classes(y, cells.name)
            guesses = _held_out(fitted, X, y, seed)
            fitted.fit(X, y)
        run.result |= {"target": cells.name, "rule": rule}
        data.write(output, {"predicted": fitted.predict(data.X).astype(str)})
        data.save(model, fitted)
        _tell(data, fitted, y, guesses)

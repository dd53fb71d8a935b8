"""``kohort cluster``."""

from typing import Annotated

from typer import Option

from kohort.cli._options import Json, Model, Output, PreparationOptions, Quiet, Report, Seed, Table
from kohort.cli._session import session


def cluster(
    source: Table,
    k: Annotated[int, Option("-k", min=1, help="The number of clusters.")],
    output: Output = None,
    model: Model = None,
    report: Report = None,
    options: PreparationOptions = PreparationOptions(),
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find groups in a table, describe them, and add a `cluster` column.

    Example: kohort cluster example:wine -k 3 -o wine.csv
    """
    with session(as_json=as_json, quiet=quiet) as run:
        import numpy as np

        from kohort import KMeans
        from kohort.cli._table import prepare

        data = prepare(run, source, options, output, model, report)
        with run.working("Clustering"):
            fitted = KMeans(k, random_state=seed).fit(data.X)
        run.result |= {"k": k, "sizes": np.bincount(fitted.labels_).tolist()}
        data.write(output, {"cluster": fitted.labels_})
        data.save(model, fitted, fitted.labels_)
        if report:
            from kohort.report import Picture, Section

            view = Picture(lambda ax: ax.scatter(*data.X.T[:2], c=fitted.labels_), "The rows.")
            data.report(report, "Groups in", f"There are {k} groups.", [Section("View", [view])])

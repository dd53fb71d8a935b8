"""``kohort cluster``."""

from typing import Annotated

from typer import Option

from kohort.cli._options import Json, Model, Output, Quiet, Seed, Table
from kohort.cli._session import refuse_overwriting, session


def cluster(
    source: Table,
    k: Annotated[int, Option("-k", min=1, help="The number of clusters.")],
    output: Output = None,
    model: Model = None,
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find groups in a table, describe them, and add a `cluster` column.

    Example: kohort cluster example:wine -k 3 -o wine.csv
    """
    with session(as_json=as_json, quiet=quiet) as run:
        import polars as pl
        from sklearn.pipeline import make_pipeline

        from kohort import KMeans, Preparation, save
        from kohort.io.tables import read_table, write_table
        from kohort.preparation import numeric_columns

        refuse_overwriting([source], output, model)
        table = read_table(source)
        pipeline = make_pipeline(Preparation(), KMeans(k, random_state=seed))
        labels, used = pipeline.fit_predict(table), pipeline[0].columns_
        run.note(f"Read {len(table)} rows. Standardised {', '.join(used)}.")
        if unused := [name for name in table.columns if name not in used]:
            run.note(f"Left out, as constant or not numeric: {', '.join(unused)}.")
        for name, gaps in zip(used, pipeline[0].gaps_, strict=True):
            if gaps:
                run.note(f"Filled {gaps} gaps in {name} with its median.")

        numbers = numeric_columns(table).select(used)
        sizes = [int((labels == cluster).sum()) for cluster in range(k)]
        means = [numbers.filter(labels == cluster).mean().row(0) for cluster in range(k)]
        profile = dict(zip(used, zip(*means, strict=True), strict=True))
        run.result = {"k": k, "rows": len(table), "columns": used, "sizes": sizes, "means": profile}
        lines = ([name, *(f"{mean or 0:.5g}" for mean in row)] for name, row in profile.items())
        run.table(["cluster", *map(str, range(k))], [["rows", *sizes], *lines])
        if output:
            write_table(table.hstack([pl.Series("cluster", labels)]), output)
        if model:
            save(pipeline, model)

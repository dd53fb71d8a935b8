"""``kohort project``."""

from typing import Annotated, Literal

from typer import Option

from kohort.cli._options import Json, Model, Output, PreparationOptions, Quiet, Seed, Table
from kohort.cli._session import session

_Criterion = Literal["sammon", "absolute", "relative"]
_Metric = Literal["euclidean", "manhattan", "chebyshev", "cosine", "hamming"]
_CRITERIA = "absolute favours long distances, relative short ones; sammon lies between."
_LANDMARKS = "Map N rows together and place the rest. By default, only beyond 10,000 rows."


def project(
    source: Table,
    dimensions: Annotated[int, Option(min=1, max=100, metavar="N", help="Axes of the map.")] = 2,
    criterion: Annotated[_Criterion, Option(help=_CRITERIA)] = "sammon",
    metric: Annotated[_Metric, Option(help="The distance between rows.")] = "euclidean",
    landmarks: Annotated[int | None, Option(min=2, metavar="N", help=_LANDMARKS)] = None,
    output: Output = None,
    model: Model = None,
    options: PreparationOptions = PreparationOptions(),
    seed: Seed = 0,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Give each row coordinates that keep the distances between rows (Sammon's mapping).

    Example: kohort project example:wine -o wine.csv
    """
    with session(as_json=as_json, quiet=quiet) as run:
        import kohort
        from kohort.cli._table import naming, prepare

        data = prepare(run, source, options, output, model)
        mapping = kohort.SammonMapping(
            dimensions,
            criterion=criterion,
            metric=metric,
            n_landmarks=landmarks or "auto",
            random_state=seed,
        )
        with run.working("Mapping"), naming(source):
            Y = mapping.fit_transform(data.X)
        data.write(output, {f"axis_{at}": axis for at, axis in enumerate(Y.T, 1)})
        data.save(model, mapping)
        together = len(mapping.landmarks_)
        run.result |= {"dimensions": dimensions, "stress": mapping.stress_, "landmarks": together}
        if together < len(Y):
            run.note(f"Mapped {together:,} distinct rows together, and placed the rest among them.")
        run.say(f"Stress {mapping.stress_:.4g} in {dimensions} dimension{'s' * (dimensions > 1)}.")
        if criterion != "relative":
            run.say(f"Distances on the map are typically off by {mapping.stress_**0.5:.0%}.")
        if output is None:
            run.note("Add -o FILE to write the rows with their coordinates.")

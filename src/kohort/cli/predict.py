"""``kohort predict``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from kohort.cli._options import Json, Output, Quiet, ReadingOptions, Table
from kohort.cli._scale import ScaleOptions
from kohort.cli._session import refuse_overwriting, session

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that --model wrote.")]


def predict(
    model: ModelFile,
    source: Table,
    output: Output = None,
    options: ReadingOptions = ReadingOptions(),
    large: ScaleOptions = ScaleOptions(),
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Apply a saved preparation and model to new rows, and mark those far from every group.

    Example: kohort predict wine.kohort new.csv -o labelled.csv
    """
    with session(as_json=as_json, quiet=quiet) as run, large.client(run) as client:
        from kohort.cli._batches import Streamed
        from kohort.cli._large_predict import predict_in_batches, predict_whole
        from kohort.cli._saved import SavedModel
        from kohort.cli._table import read, write

        refuse_overwriting([model, source], output)
        saved = SavedModel(model, options.decimal)
        if large.streams(source):
            predict_in_batches(saved, Streamed(run, source, options, output), output, client)
        else:
            table = read(run, source, options, output)
            with run.working("Predicting"):
                values, columns = predict_whole(saved, run, source, table.cells, client)
            saved.tell_differences(run, values)
            saved.tell_result(run, columns)
            write(run, table, columns, output)
        if output is None:
            run.note("Add -o FILE to write the rows with their labels.")

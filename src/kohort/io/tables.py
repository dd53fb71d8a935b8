"""Reading and writing tables."""

from pathlib import Path

import polars as pl

from kohort.io.files import replacing

EXAMPLES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def _example(name: str) -> pl.DataFrame:
    from sklearn import datasets

    if name not in EXAMPLES:
        raise ValueError(f"There is no example:{name}. Choose from {', '.join(EXAMPLES)}.")
    example = getattr(datasets, f"load_{name}")()
    return pl.from_numpy(example.data, [str(column) for column in example.feature_names])


def read_table(source: str) -> pl.DataFrame:
    """Read Parquet, ``example:NAME``, or CSV with every cell kept as text."""
    if source.startswith("example:"):
        return _example(source.removeprefix("example:"))
    with Path(source).open("rb") as file:
        try:
            if source.lower().endswith(".parquet"):
                return pl.read_parquet(file)
            return pl.read_csv(file, infer_schema=False)
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"{source} is not a readable table: {error}") from error


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write Parquet or CSV, by the name's ending."""
    with replacing(path) as draft:
        (table.write_parquet if path.suffix.lower() == ".parquet" else table.write_csv)(draft)

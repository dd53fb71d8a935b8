"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Table = Annotated[str, Argument(metavar="TABLE", help="A CSV or Parquet file, or example:NAME.")]
Output = Annotated[Path | None, Option("--output", "-o", help="Write the result to this file.")]
Model = Annotated[Path | None, Option("--model", help="Save the fitted model to this file.")]
Seed = Annotated[int, Option("--seed", min=0, help="The seed of all random choices.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print no progress or notes.")]

"""The arguments and options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

_TABLES = "A CSV, Excel, Parquet or .npy file; - for standard input; or example:NAME."

Table = Annotated[str, Argument(metavar="TABLE", help=_TABLES)]
Output = Annotated[Path | None, Option("--output", "-o", help="Write the result to this file.")]
Model = Annotated[Path | None, Option("--model", help="Save the fitted model to this file.")]
Report = Annotated[Path | None, Option("--report", help="Write a self-contained HTML report.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option("--device", help="Where to compute.")]
Seed = Annotated[int, Option("--seed", min=0, help="The seed of all random choices.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print no progress or notes.")]


def _reading(text: str, **settings: Any) -> Any:
    return Option(help=text, rich_help_panel="Reading (detected unless given)", **settings)


def _preparing(text: str, metavar: str | None = None) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Preparing")


@dataclass(frozen=True)
class ReadingOptions:
    """How to read a table. A command's parameter of this type stands for all its fields."""

    delimiter: Annotated[str | None, _reading("One character, or tab.")] = None
    encoding: Annotated[str | None, _reading("Such as utf-8 or cp1252.")] = None
    header: Annotated[int | None, _reading("The row of names; 0 for none.", min=0, max=200)] = None
    sheet: Annotated[str | None, _reading("The name of a workbook's sheet.")] = None
    decimal: Annotated[Literal[".", ","] | None, _reading("The decimal mark.")] = None


@dataclass(frozen=True)
class PreparationOptions(ReadingOptions):
    """How to read a table and make a matrix of it."""

    columns: Annotated[str | None, _preparing("Compare rows by just these columns.", "A,B")] = None
    include: Annotated[str | None, _preparing("Compare rows by these too.", "A,B")] = None
    exclude: Annotated[str | None, _preparing("Leave these columns out.", "A,B")] = None
    numeric: Annotated[str | None, _preparing("Take these as plain numbers.", "A,B")] = None
    categorical: Annotated[str | None, _preparing("Take these as categories.", "A,B")] = None
    log: Annotated[str, _preparing("The columns that get a logarithm.", "auto|none|A,B")] = "auto"
    fill: Annotated[
        Literal["median", "mean", "none"], _preparing("What fills gaps; none refuses them.")
    ] = "median"
    scale: Annotated[
        Literal["standard", "robust", "none"], _preparing("By deviation, by quartiles, or not.")
    ] = "standard"

"""What surrounds every command: messages, warnings, the JSON result and the exit status."""

import io
import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer


def printable(text: object) -> str:
    """Users' text with control characters spelled out, so that it cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def refuse_overwriting(inputs: Iterable[str | Path | None], *outputs: Path | None) -> None:
    """Stop before any work if an output is also an input or another output."""
    taken = [Path(source) for source in inputs if source not in (None, "-")]
    for output in filter(None, outputs):
        if output.is_dir():
            raise ValueError(f"Cannot write {output}: it is a folder. Name a file.")
        for other in taken:
            both_exist = output.exists() and other.exists()
            if output.resolve() == other.resolve() or (both_exist and output.samefile(other)):
                raise ValueError(f"Writing {output} would overwrite {other}. Choose another name.")
        if not output.resolve().parent.is_dir():
            raise ValueError(f"Cannot write {output}: its folder does not exist.")
        taken.append(output)


class Session:
    """One run of a command. Results go to standard output, everything else to standard error."""

    def __init__(self, *, as_json: bool, quiet: bool) -> None:
        self.as_json, self.quiet = as_json, quiet
        self.prints_result = not as_json
        self.printed: list[str] = []
        """The result, held back until all files are written: ``| head`` must not lose one."""
        self.warnings: list[str] = []
        self.result: dict[str, Any] = {}
        """What ``--json`` prints when the command ends."""

    def note(self, message: str) -> None:
        """Say what was done."""
        if not self.quiet:
            print(printable(message), file=sys.stderr)

    @contextmanager
    def working(self, activity: str) -> Iterator[None]:
        """Show a spinner during a step that may be long, if someone is watching."""
        if self.quiet or not sys.stderr.isatty():
            yield
            return
        from rich.console import Console

        with Console(stderr=True).status(activity):
            yield

    def say(self, line: str = "") -> None:
        """Print a line of the result, unless JSON was asked for."""
        if self.prints_result:
            self.printed.append(printable(line) + "\n")

    def warn(self, message: object, *_: object) -> None:
        """Say what may be wrong, once."""
        if str(message) not in self.warnings:
            self.warnings.append(str(message))
            print(f"Warning: {printable(message)}", file=sys.stderr)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print a result as a table, unless JSON was asked for."""
        if not self.prints_result:
            return
        from rich import box, console, table, text

        grid = table.Table(box=box.SIMPLE_HEAD)
        for position, title in enumerate(header):
            side: console.JustifyMethod = "right" if position else "left"
            grid.add_column(text.Text(printable(title)), justify=side, overflow="fold")
        for row in rows:
            grid.add_row(*(text.Text(printable(cell)) for cell in row))
        terminal = console.Console(width=None if sys.stdout.isatty() else 200)
        with terminal.capture() as captured:
            terminal.print(grid)
        self.printed.append(captured.get())


@contextmanager
def session(*, as_json: bool, quiet: bool) -> Iterator[Session]:
    """Run a command's body. Bad input ends it with one message and status 2."""
    from kohort._cpu.compiler import on_first_compile

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has every script
    run = Session(as_json=as_json, quiet=quiet)
    compiling = "Compiling for this processor. Later runs skip this step."
    try:
        with warnings.catch_warnings(), on_first_compile(lambda: run.note(compiling)):
            warnings.showwarning = run.warn  # type: ignore[assignment]
            yield run
    except BrokenPipeError:
        raise  # the reader has all that it wants; Typer ends quietly
    except (ValueError, OSError, MemoryError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named else error  # type: ignore[union-attr]
        print(f"Error: {printable(message)}", file=sys.stderr)
        raise typer.Exit(2) from error
    sys.stdout.writelines(run.printed)
    if as_json:
        print(json.dumps(run.result | {"warnings": run.warnings}, allow_nan=False))

"""The command line. A command's module imports the library only when it runs, so help is quick."""

import typer

from kohort.cli._groups import with_option_groups
from kohort.cli.cluster import cluster
from kohort.cli.predict import predict

app = typer.Typer(
    help="Find the groups in data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
for command in (cluster, predict):
    app.command()(with_option_groups(command))


def main() -> None:
    """Run the ``kohort`` command."""
    app(prog_name="kohort")

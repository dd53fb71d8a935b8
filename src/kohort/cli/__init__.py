"""The command line. A command's module imports the library only when it runs, so help is quick."""

import gc

import typer

from kohort.cli._groups import with_option_groups
from kohort.cli.choose_k import choose_k
from kohort.cli.classify import classify
from kohort.cli.cluster import cluster
from kohort.cli.map import map_table
from kohort.cli.predict import predict
from kohort.cli.project import project
from kohort.cli.quantize import quantize
from kohort.cli.segment import segment
from kohort.cli.tree import tree

app = typer.Typer(
    help="Find the groups in data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
for command in (cluster, choose_k, predict, segment, quantize, tree, classify, project):
    app.command()(with_option_groups(command))
app.command("map")(with_option_groups(map_table))


def main() -> None:
    """Run the ``kohort`` command."""
    # The libraries' imports make a million lasting objects. Searching them for cycles, as they
    # load and again at exit, would take a third of a short run.
    gc.set_threshold(1_000_000)
    try:
        app(prog_name="kohort")
    finally:
        gc.freeze()

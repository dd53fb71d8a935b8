"""Running commands in the test's own process."""

import json

import numpy as np
import polars as pl
from typer.testing import CliRunner

from kohort.cli import app


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def result_of(*arguments, stdin=None):
    """What a command that must succeed prints with ``--json``."""
    finished = run(*arguments, "--json", stdin=stdin)
    assert finished.exit_code == 0, finished.stderr
    return json.loads(finished.stdout)


def birds(n=150, seed=0):
    """Three kinds of bird, in a table with an identifier and columns of unlike units."""
    rng, kind = np.random.default_rng(seed), np.arange(n) % 3
    return pl.DataFrame(
        {
            "ring": [f"{row:05}" for row in range(n)],
            "kind": np.array(["wren", "finch", "jay"])[kind],
            "wing, mm": rng.normal(np.array([50, 90, 90])[kind], 2).round(1),
            "mass": rng.normal(np.array([2000, 2000, 6000])[kind], 200).round(),
        }
    )

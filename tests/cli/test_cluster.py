import json

import polars as pl
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

import kohort
from kohort.cli import app


def run(*arguments):
    return CliRunner().invoke(app, ["cluster", *map(str, arguments)])


def test_wine_is_labelled_and_its_model_saved(tmp_path):
    out, model = tmp_path / "wine.csv", tmp_path / "wine.kohort"
    result = json.loads(run("example:wine", "-k", 3, "-o", out, "--model", model, "--json").stdout)
    assert (result["rows"], sum(result["sizes"]), result["warnings"]) == (178, 178, [])
    table = pl.read_csv(out)
    assert adjusted_rand_score(load_wine().target, table["cluster"]) > 0.85
    assert kohort.load(model).predict(table).tolist() == table["cluster"].to_list()


def test_the_input_is_never_overwritten(tmp_path):
    (table := tmp_path / "t.csv").write_text("a\n1\n2\n")
    result = run(table, "-k", 2, "-o", table)
    assert (result.exit_code, table.read_text()) == (2, "a\n1\n2\n")
    assert "would overwrite" in result.stderr

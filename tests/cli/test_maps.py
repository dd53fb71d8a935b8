"""``kohort map``, ``classify`` and ``project``."""

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist

from tests.cli.support import birds, result_of, run
from tests.support import assert_same_groups


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    birds().write_csv("birds.csv")
    return "birds.csv"


def test_map_places_groups_reports_and_predicts(table, tmp_path):
    files = "-o", "out.csv", "--model", "map.kohort", "--report", "map.html"
    result, rows = (
        result_of("map", table, "--shape", "6x4", "-k", 3, *files),
        pl.read_csv("out.csv"),
    )
    assert (result["shape"], result["sizes"]) == ([6, 4], [50, 50, 50])
    assert np.ravel(result["hits"]).tolist() == np.bincount(rows["unit"], minlength=24).tolist()
    assert (rows["map_row"] * 4 + rows["map_column"] == rows["unit"]).all()
    assert_same_groups(rows["cluster"], rows["kind"])
    assert "The commonest “kind” at each unit." in (tmp_path / "map.html").read_text("utf-8")
    assert result_of("predict", "map.kohort", table, "-o", "again.csv")["sizes"] == [50, 50, 50]
    assert pl.read_csv("again.csv")[rows.columns].equals(rows)


def test_map_draws_ridges_on_the_terminal(table):
    lines = run("map", table, "--shape", "9").stdout.splitlines()
    assert len(lines[1]) == len("  ││") + 2 * 9
    assert "██" in lines[1]
    assert "map of 9 units" in lines[2]


def test_classify_gives_prototypes_in_the_columns_own_units(table):
    kinds = pl.when(pl.int_range(pl.len()) >= 3).then("kind")
    birds().with_columns(kinds).write_csv(table)
    options = "--prototypes", 1, "--log", "mass", "-o", "out.csv", "--model", "lvq.kohort"
    result = result_of("classify", table, "--target", "kind", *options)
    assert result["accuracy"] == 1
    assert [entry["rows"] for entry in result["classes"]] == [49, 49, 49]
    jay = next(entry["values"] for entry in result["prototypes"] if entry["class"] == "jay")
    assert jay == pytest.approx({"wing, mm": 90, "mass": 6000}, rel=0.05)
    assert pl.read_csv("out.csv")["predicted"].equals(birds()["kind"])
    assert result_of("predict", "lvq.kohort", table)["counts"]["wren"] == 50


def test_classify_scores_rows_that_it_has_not_seen(table):
    birds().with_columns(pl.col("kind").shuffle(seed=0)).write_csv(table)
    assert result_of("classify", table, "--target", "kind", "--prototypes", 50)["accuracy"] < 0.5


def test_project_keeps_the_distances_of_a_flat_table(table):
    result = result_of("project", table, "--scale", "none", "-o", "out.csv", "--model", "s.kohort")
    rows = pl.read_csv("out.csv")
    assert result["stress"] < 1e-12
    np.testing.assert_allclose(
        pdist(rows["axis_1", "axis_2"]), pdist(rows["wing, mm", "mass"]), 1e-6
    )
    result_of("predict", "s.kohort", table, "-o", "again.csv")
    assert pl.read_csv("again.csv")["axis_2"].equals(rows["axis_2"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["map", "--shape", "0x3"], "12x8"),
        (["map", "--shape", "999999x999999"], "smaller shape"),
        (["map", "--shape", "2x2", "-k", 5], "units that win rows"),
        (["map", "-o", "birds.csv"], "overwrite"),
        (["classify", "--target", "knd"], "kind"),
        (["classify", "--target", "ring"], "two classes"),
        (["classify", "--target", "mass"], "not classes"),
    ],
)
def test_bad_input_ends_with_status_2(table, arguments, message):
    finished = run(arguments[0], table, *arguments[1:])
    assert finished.exit_code == 2
    assert message in finished.stderr

import numpy as np
import polars as pl
import pytest

import kohort
from tests.cli.support import birds, result_of, run
from tests.support import assert_same_groups

NEW = birds(60, seed=1)


def as_csv(table):
    return table.write_csv().encode()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "birds.kohort"
    result_of("cluster", "-", "-k", 3, "--model", path, stdin=as_csv(birds()))
    return path


def test_columns_are_matched_by_name_in_any_dialect(model):
    other = NEW.select("kind", "wing, mm", MASS="mass", extra=1)[:, ::-1]
    content = other.write_csv(separator=";", decimal_comma=True).encode()
    printed = run("predict", model, "-", "-o", "-", stdin=content)
    labelled = pl.read_csv(printed.stdout_bytes, separator=";")
    assert_same_groups(labelled["cluster"], NEW["kind"])
    assert "Warning" not in printed.stderr


@pytest.mark.parametrize("rows", [NEW[:1], NEW.filter(kind="jay")], ids=["one row", "one group"])
def test_a_part_of_the_data_is_no_shift(model, rows):
    result = result_of("predict", model, "-", stdin=as_csv(rows))
    assert (sorted(result["sizes"]), result["warnings"]) == ([0, 0, len(rows)], [])


def test_a_missing_column_is_named(model):
    failed = run("predict", model, "-", stdin=as_csv(NEW.drop("mass")))
    assert failed.exit_code == 2
    assert "no column 'mass'" in failed.stderr


def test_a_far_row_is_marked(model, tmp_path):
    odd = NEW.clone()
    odd[6, "mass"] = 6000.0  # a wren of a jay's mass: usual in each column alone
    result = result_of("predict", model, "-", "-o", tmp_path / "o.csv", stdin=as_csv(odd))
    assert (result["far_rows"], result["shifted"]) == ([7], [])
    assert pl.read_csv(tmp_path / "o.csv")["far"].arg_true().to_list() == [6]


@pytest.mark.parametrize("factor", [1e-3, 0.4536, 2.2, 1e3])
def test_another_unit_is_reported(model, factor):
    result = result_of(
        "predict", model, "-", stdin=as_csv(NEW.with_columns(pl.col("mass") * factor))
    )
    assert result["shifted"] == ["mass"]
    assert "Has its unit changed?" in result["warnings"][0]


def test_a_smaller_unit_shows_in_skewed_amounts_too(tmp_path):
    amounts = pl.DataFrame(
        np.exp(np.random.default_rng(0).normal(8, 2, (300, 2))).round(-2), ["a", "b"]
    )
    result_of("cluster", "-", "-k", 2, "--model", tmp_path / "m", stdin=as_csv(amounts))
    thousands = as_csv(amounts.with_columns(pl.col("b") / 1000))
    assert result_of("predict", tmp_path / "m", "-", stdin=thousands)["shifted"] == ["b"]


@pytest.mark.parametrize("has_names", [True, False])
def test_an_estimator_saved_from_python_gets_plain_columns(tmp_path, has_names):
    X = NEW.select("wing, mm", "mass")
    fitted = kohort.KMeans(2, random_state=0).fit(X if has_names else X.to_numpy())
    kohort.save(fitted, tmp_path / "m")
    printed = run("predict", tmp_path / "m", "-", "-o", "-", stdin=as_csv(NEW if has_names else X))
    assert pl.read_csv(printed.stdout_bytes)["cluster"].to_list() == fitted.labels_.tolist()


def test_the_model_is_never_overwritten(model):
    assert "would overwrite" in run("predict", model, "-", "-o", model).stderr

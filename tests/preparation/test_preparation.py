import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import Preparation

N = 120
rng = np.random.default_rng(0)
BASE = {"a": rng.normal(size=N), "b": rng.normal(size=N)}


def numbers(cells, **options):
    table = pl.DataFrame({"x": cells})
    return Preparation(["x"], **options).fit_read(table)["x"].to_list()


@parametrize_with_checks([Preparation()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2", " 3,25 "], [1.5, 2, 3.25]),
        (["1.234,5", "1.000", "7"], [1234.5, 1000, 7]),
        (["1,234.5", "1,000", "7"], [1234.5, 1000, 7]),
        (["1,234,567", "1,000", "12,34,567"], [1234567, 1000, 1234567]),
        (["1 234,5", "1\u202f000\u00a0000", "1'000"], [1234.5, 1e6, 1000]),
        (["12.660", "214", "1.338"], [12660, 214, 1338]),
        (["12.661", "2", "1.338"], [12.661, 2, 1.338]),
        (["$1,200.50", "($3.00)", "-$4", "€ 5", "6 EUR"], [1200.5, -3, -4, 5, 6]),
        (["−1", "2-", "+3", "4E2", "５"], [-1, -2, 3, 400, 5]),
        (["12%", "7.5 %", "0"], [12, 7.5, 0]),
        (["3.5 kg", "4kg", "5 kg"], [3.5, 4, 5]),
        (["1,5", "2,5", "3.5"], [1.5, 2.5, 3.5]),
        (["1", "NA", "n/a", "", None, "?", "nan", "2"], [1, *[None] * 6, 2]),
    ],
)
def test_numbers_however_they_are_spelled(cells, expected):
    assert numbers(cells) == expected


def test_an_ambiguous_comma_is_settled_by_other_columns_or_the_user():
    cells = ["1,234", "5,678", "9"]
    with pytest.raises(ValueError, match=r"'x' holds 1,234.*--decimal"):
        numbers(cells)
    with pytest.warns(UserWarning, match="Took it for thousands"):
        assert numbers(cells[:2]) == [1234, 5678]
    assert numbers(cells, decimal=",") == [1.234, 5.678, 9]
    for other, first in ((["1.5", "2", "3"], 1234), (["1,5", "2", "3"], 1.234)):
        assert Preparation().fit_read(pl.DataFrame({"x": cells, "y": other}))["x"][0] == first


@pytest.mark.parametrize("stray", ["broken", "#DIV/0!", "<0.5", "inf", "3.7 kg", "1.2.3", "-999"])
def test_a_stray_is_named_with_its_row(stray):
    cells = [f"{value:.2f}" for value in BASE["a"]]
    cells[41] = stray
    with pytest.warns(UserWarning, match=r"'x' holds .* in row 42"):
        values = Preparation().fit_read(pl.DataFrame({"x": cells}))["x"]
    assert values.is_null().arg_true().to_list() == [41]


def test_words_never_drop_a_column_silently():
    cells = ["unknown" if row % 3 else str(value) for row, value in enumerate(BASE["a"])]
    with pytest.warns(UserWarning, match="'x' is not compared.*'unknown' in row 2"):
        assert Preparation().fit(pl.DataFrame(BASE | {"x": cells})).columns_ == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "cells", "kind", "use"),
    [
        ("n", np.arange(N), "identifier", "none"),
        ("n", np.arange(N) % 50 + 1, "identifier", "none"),
        ("n", rng.permutation(N), "identifier", "none"),
        ("CustomerID", rng.integers(1000, size=N), "identifier", "none"),
        ("Order No", rng.integers(1000, size=N), "identifier", "none"),
        ("n", [f"{n:05}" for n in rng.integers(999, size=N)], "identifier", "none"),
        ("n", [str(10**17 + n) for n in rng.integers(999, size=N)], "identifier", "none"),
        ("n", [f"C{n}" for n in range(N)], "identifier", "none"),
        ("Number of visits", rng.integers(90, size=N), "number", "distance"),
        ("quality index", rng.integers(90, size=N), "number", "distance"),
        ("paid", rng.integers(1000, size=N), "number", "distance"),
        ("sorted", np.unique((rng.normal(size=N) * 1e6).astype(int)), "number", "distance"),
        ("when", [f"{n % 28 + 1}.02.2020" for n in range(N)], "date", "none"),
        ("when", [f"Mar {n % 28 + 1}, 2020" for n in range(N)], "date", "none"),
        ("when", 20200101 + rng.integers(28, size=N), "date", "none"),
        ("when", np.arange(N).astype("datetime64[D]"), "date", "none"),
        ("note", [f"seen by us on day {n}" for n in range(N)], "text", "none"),
        ("one", [5.5] * N, "constant", "none"),
        ("none", [None] * N, "empty", "none"),
        ("rare", [*rng.normal(size=10), *[None] * (N - 10)], "number", "none"),
        ("year", rng.integers(1980, 2020, size=N), "code", "description"),
        ("Channel", rng.integers(1, 3, size=N), "code", "description"),
        ("grade", ["1", "2", "K"] * (N // 3), "category", "description"),
        ("flag", [True, False] * (N // 2), "category", "description"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_columns_kind_and_use(name, cells, kind, use):
    column = Preparation().fit(pl.DataFrame(BASE | {name: cells})).decisions()[-1]
    assert (column.kind, column.use) == (kind, use)


def test_codes_and_categories_join_where_little_else_is_there():
    answers = {f"q{n}": rng.integers(1, 6, size=N) for n in range(5)}
    words = {"plan": ["Gold", "gold ", "Basic"] * 40, "town": ["A", "B"] * 60}
    assert Preparation().fit(pl.DataFrame(answers | words)).columns_ == list(answers)
    assert Preparation().fit(pl.DataFrame(BASE | words)).columns_ == ["a", "b"]
    alone = Preparation().fit(pl.DataFrame(words))
    assert alone.get_feature_names_out().tolist() == ["plan=Gold", "plan=Basic", "town=A", "town=B"]
    new = pl.DataFrame({"town": ["b", "C"], "Plan": ["GOLD", None]})
    assert alone.transform(new).tolist() == [[1, 0, 0, 1], [0, 0, 0, 0]]


def test_every_decision_has_an_override():
    table = pl.DataFrame(
        BASE | {"id": np.arange(N), "code": np.arange(N) % 2, "sum": np.exp(2 * BASE["a"])}
    )

    def features(*columns, **options):
        return Preparation(*columns, **options).fit(table).get_feature_names_out().tolist()

    def logged(**options):
        return [c.name for c in Preparation(**options).fit(table).decisions() if c.log_unit]

    assert features() == ["a", "b", "sum"]
    assert features(["id", "a"]) == ["a", "id"]
    assert features(exclude=["sum"], include=["code"]) == ["a", "b", "code"]
    assert features(["code"], categorical=["code"]) == ["code=0", "code=1"]
    assert features(numeric=["id"]) == ["a", "b", "id", "sum"]
    assert (logged(), logged(log=[]), logged(log=["b"])) == (["sum"], [], ["b"])
    plain = Preparation(scale="none").fit_transform(table)
    np.testing.assert_array_equal(plain, table.select("a", "b", "sum").to_numpy())
    with pytest.raises(ValueError, match=r"no column 'sums' \(is it 'sum'\?\)"):
        features(["sums"])


def test_filling_and_scaling():
    table = pl.DataFrame({"x": [1.0, 2, 3, 4, 10, None]})

    def column(**options):
        return Preparation(**options).fit_transform(table).ravel()

    assert column(scale="none")[-1] == 3
    assert column(scale="none", fill="mean")[-1] == 4
    np.testing.assert_allclose(column(), np.array([-3, -2, -1, 0, 6, -1]) / 10**0.5)
    np.testing.assert_allclose(column(scale="robust"), [-1, -0.5, 0, 0.5, 3.5, 0])
    with pytest.raises(ValueError, match="'x' has a gap in row 6"):
        column(fill="none")


@pytest.mark.parametrize("factor", [1e-200, 1e-3, 1e120])
def test_units_do_not_matter(factor):
    X = np.c_[BASE["a"], np.exp(2 * BASE["b"]) * (BASE["a"] > -1)]
    np.testing.assert_allclose(
        *(Preparation().fit_transform(x) for x in (X * factor, X)), atol=1e-9
    )


def test_a_saved_preparation_transforms_any_batch_of_any_frame(tmp_path):
    table = pl.DataFrame(BASE | {"sum": np.exp(2 * BASE["a"]), "town": ["A", "B", None] * 40})
    X = (preparation := Preparation(include=["town"])).fit_transform(table)
    kohort.save(preparation, tmp_path / "p.kohort")
    loaded = kohort.load(tmp_path / "p.kohort")
    frame = pd.DataFrame(table.to_dict(as_series=False)).astype({"town": "category"})
    np.testing.assert_array_equal(loaded.transform(frame.iloc[:, ::-1]), X)
    np.testing.assert_array_equal(loaded.transform(table[5:6].cast(pl.String)), X[5:6])
    with pytest.raises(ValueError, match="no column 'a', 'sum'"):
        loaded.transform(table.drop("a", "sum"))
    with pytest.raises(ValueError, match="'a' should hold numbers"):
        loaded.transform(table.with_columns(a=pl.lit("word")))


def test_a_table_large_enough_for_threads_and_batches():
    x, town = rng.normal(size=60_000).round(3), np.arange(60_000) % 3 == 0
    cells = [str(value).replace(".", ",") for value in x]
    X = Preparation(include=["town"]).fit_transform(pl.DataFrame({"x": cells, "town": town}))
    np.testing.assert_allclose(X, np.c_[(x - x.mean()) / x.std(), ~town, town], atol=1e-12)

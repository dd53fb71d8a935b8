import numpy as np
import polars as pl
import pytest

import kohort
from tests.support import blobs

rng = np.random.default_rng(0)


def test_traits_rules_and_typical_rows_are_true_of_the_table():
    n = 20_000
    age, income = rng.uniform(20, 70, n), rng.normal(50_000, 8000, n)
    labels = ((age > 50) & (income > 52_000)).astype(int)
    plan = np.where(labels & (rng.random(n) < 0.9), "gold", "basic")
    table = pl.DataFrame({"age": age, "income": income, "noise": rng.normal(size=n), "plan": plan})
    group = kohort.explain(table, labels)[1]
    assert group.size == labels.sum()
    assert group.profile["income"].value == pytest.approx(income[labels == 1].mean())
    assert [trait.column for trait in group.sets_apart] == ["age", "income", "plan"]
    assert str(group.sets_apart[2]).startswith("plan is gold (90%")
    bounds = {c.column: c.value for c in group.rule.conditions if c.sign == ">"}
    assert bounds == pytest.approx({"age": 50, "income": 52_000}, rel=0.01)
    passes = (age > bounds["age"]) & (income > bounds["income"])
    assert (group.rule.precision, group.rule.recall) == pytest.approx(
        (labels[passes].mean(), passes[labels == 1].mean())
    )
    assert table[group.typical]["age"].to_list() == pytest.approx([60] * 3, abs=3)


def test_a_rule_on_a_category_and_a_group_of_gaps():
    table = pl.DataFrame({"kind": ["a", "b"] * 10, "size": [1.5, None, 2.5, None] * 5})
    first, second = kohort.explain(table, [0, 1] * 10, kohort.Preparation(["kind", "size"]))
    assert (str(second.rule), second.rule.precision) == ("kind is b", 1)
    assert (first.profile["size"].value, second.profile["size"].value) == (2, None)


def test_real_groups_are_stable_and_slices_of_a_cloud_are_not():
    for X, k, low, high in (
        (blobs(600, 4, 3)[0], 3, 0.99, 1),
        (rng.normal(size=(600, 8)), 6, 0, 0.6),
    ):
        model = kohort.KMeans(k, random_state=0).fit(X)
        overlaps = kohort.stability(model, X, model.labels_, random_state=0)
        assert len(overlaps) == k
        assert all(low <= overlap <= high for overlap in overlaps.values())

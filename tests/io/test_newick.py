import numpy as np
import pytest

from kohort import AgglomerativeClustering, linkage, to_newick


def test_branches_are_differences_of_height():
    model = AgglomerativeClustering(linkage="single").fit(np.c_[[0, 1, 5, 7]])
    assert to_newick(model) == "((0:1.0,1:1.0):3.0,(2:2.0,3:2.0):2.0);"
    assert to_newick(linkage([[0]]), ["only"]) == "only;"


def test_names_are_quoted():
    text = to_newick(linkage(np.c_[[0, 1, 5]], "single"), ["it's", "a_b:(c);\n", ""])
    assert text == "('':4.0,('it''s':1.0,'a_b:(c); ':1.0):3.0);"
    with pytest.raises(ValueError, match="1 names, but the tree has 2 leaves"):
        to_newick(linkage([[0], [1]]), ["a"])


def test_a_deep_tree():
    text = to_newick(linkage(np.arange(3000.0)[:, None] ** 2, "single"))
    assert text.startswith("(2999:5997.0,(2998:5995.0,")
    assert text.count("(") == text.count(")") == 2999

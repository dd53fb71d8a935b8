import polars as pl
import pytest

from tests.cli.support import birds, result_of, run
from tests.support import assert_same_groups

TOWNS = "town,x\nAlba,0\nBrno,1\n[red]<b>,5\nDover Port,7\n"


@pytest.fixture
def table(tmp_path):
    birds().write_csv(tmp_path / "birds.csv")
    return tmp_path / "birds.csv"


@pytest.mark.parametrize("linkage", ["ward", "single", "median", "diana", "bisecting"])
def test_it_finds_the_cut_and_its_model_agrees(table, tmp_path, linkage):
    out, again, model = tmp_path / "out.csv", tmp_path / "again.csv", tmp_path / "m.kohort"
    result = result_of("tree", table, "--linkage", linkage, "-o", out, "--model", model)
    assert (result["k"], result["sizes"], result["leaves"]) == (3, [50, 50, 50], 150)
    assert_same_groups(pl.read_csv(out)["cluster"], birds()["kind"])
    result_of("predict", model, table, "-o", again)
    assert pl.read_csv(again)["cluster"].equals(pl.read_csv(out)["cluster"])


def test_outline_and_files(tmp_path):
    newick, plot, report = (tmp_path / name for name in ("t.nwk", "t.png", "t.html"))
    cut = "--linkage", "single", "--height", 2, "--scale", "none", "--names", "town"
    files = "--newick", newick, "--plot", plot, "--report", report
    printed = run("tree", "-", *cut, *files, stdin=TOWNS).stdout
    assert "[red]<b>: group 1" in printed
    assert "The cut at height 2 gives 2 groups." in printed
    assert (
        newick.read_text() == "((Alba:1.0,Brno:1.0):3.0,('[red]<b>':2.0,'Dover Port':2.0):2.0);\n"
    )
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "The tree" in report.read_text(encoding="utf-8")
    assert "[red]<b>" not in report.read_text(encoding="utf-8")


def test_micro_clusters(table):
    result = result_of("tree", table, "--micro-clusters", 12)
    assert (result["sizes"], result["leaves"]) == ([50, 50, 50], 12)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["-k", 2, "--height", 1], "not both"),
        (["-k", 999], "more groups than there are rows"),
        (["--metric", "cosine"], "only work with euclidean"),
        (["--plot", "tree.doc"], "must end in"),
        (["--names", "nobody"], "nobody"),
    ],
)
def test_bad_options(table, options, complaint):
    finished = run("tree", table, *options)
    assert finished.exit_code == 2
    assert complaint in finished.stderr


def test_the_input_is_never_overwritten(table):
    assert "would overwrite" in run("tree", table, "--newick", table).stderr

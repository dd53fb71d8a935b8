"""Tables that go through the commands in batches give what they give when held whole."""

import gzip
import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import kohort
from kohort._rows import disk
from kohort.cli import _batches, app
from kohort.io.tables import batches
from tests.support import assert_same_groups, blobs

GROUPS = np.arange(3000) % 3
X = blobs(3000, 3, 1)[0] + 20 * np.eye(3)[GROUPS]
FRAME = pl.DataFrame(X.round(3), ["a", "b", "c"]).with_columns(
    id=pl.int_range(len(X)),
    kind=pl.Series(np.array(["café", "thé", "crème"])[GROUPS]),
    note=pl.format('line one,\nand "line" {} of many', pl.int_range(len(X))),
)
STREAM = "--memory", "1kB"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batches, "BATCH_BYTES", 30_000)
    monkeypatch.setattr(disk, "SMALL_BYTES", 0)
    monkeypatch.setattr(disk, "BLOCK_BYTES", 20_000)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(_batches, "SAMPLE_ROWS", 400)


def run(*arguments):
    result = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    assert ("in batches" in result.stderr) == (STREAM[1] in arguments)
    return json.loads(result.stdout)


def error(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 2
    return result.stderr


TEXT = FRAME.write_csv()
MESSY = (
    "Survey\n\n"
    + FRAME.write_csv(separator=";", decimal_comma=True).replace("\n", "\nkg;cm;mm;;;\n", 1)
    + "Total;1;2;;;\n"
)
FILES = {
    "plain.csv": lambda path: path.write_bytes(TEXT.encode()),
    "marked.csv": lambda path: path.write_bytes(TEXT.encode("utf-8-sig")),
    "wide.csv": lambda path: path.write_bytes(TEXT.encode("utf-16")),
    "messy.csv": lambda path: path.write_bytes(MESSY.encode("cp1252")),
    "mac.csv": lambda path: path.write_bytes(
        FRAME.drop("note").write_csv().replace("\n", "\r").encode()
    ),
    "packed.csv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "table.parquet": FRAME.write_parquet,
    "array.npy": lambda path: np.save(path, X),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_streams_to_the_same_output(name, tmp_path):
    FILES[name](tmp_path / name)
    held = run("cluster", name, "-k", "3", "-o", "held.csv", "--model", "m.kohort")
    streamed = run("cluster", name, "-k", "3", "-o", "streamed.csv", *STREAM)
    assert (tmp_path / "streamed.csv").read_bytes() == (tmp_path / "held.csv").read_bytes()
    assert streamed == held
    assert held["sizes"] == [1000] * 3

    held = run("predict", "m.kohort", name, "-o", "held.parquet")
    assert run("predict", "m.kohort", name, "-o", "streamed.parquet", *STREAM) == held
    assert pl.read_parquet("streamed.parquet").equals(pl.read_parquet("held.parquet"))


def test_what_the_sample_misses_still_counts(small_sample, tmp_path):
    spoiled = FRAME.with_columns(a=FRAME["a"].clone().scatter([2000, 2001], [-9e3, None]))
    spoiled.write_parquet("t.parquet")
    options = "-k", "4", "--model", "m.kohort", "--report", "r.html", "-o", "out.parquet"
    result = run("cluster", "t.parquet", *options, *STREAM)
    labels = pl.read_parquet("out.parquet")["cluster"].to_numpy()
    assert_same_groups(labels, np.where(np.arange(3000) == 2000, 3, GROUPS))
    assert result["sizes"] == np.bincount(labels).tolist() == [g["size"] for g in result["groups"]]
    for group in result["groups"]:
        assert {labels[row - 1] for row in group["typical_rows"]} == {group["cluster"]}
    assert result["preparation"][0]["gaps"] == 1
    column = kohort.load("m.kohort")[0].decisions()[0]
    assert (column.center, column.scale) == pytest.approx(
        (spoiled["a"].mean(), spoiled["a"].std(0))
    )
    assert "3,000 rows were compared" in (tmp_path / "r.html").read_text()
    assert run("predict", "m.kohort", "t.parquet", *STREAM)["sizes"] == result["sizes"]


def test_k_is_chosen_for_a_folder_of_parquet_files(small_sample, tmp_path):
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(FRAME.iter_slices(1300)):
        part.write_parquet(f"parts/{number}.parquet")
    assert (
        run("cluster", "parts", "--method", "fcm", "-o", "out.csv", *STREAM)["sizes"] == [1000] * 3
    )
    assert pl.read_csv("out.csv").drop("cluster", "membership").equals(FRAME)


def test_faults_are_placed_in_the_whole_file(small_sample, tmp_path):
    lines = FRAME.select("a", "b", "c").write_csv().splitlines()
    for name, line in {"stray.csv": "1,oops,3", "long.csv": "1,2,3,4", "gap.csv": "1,,3"}.items():
        (tmp_path / name).write_text("\n".join([*lines[:2500], line, *lines[2500:]]))
    assert "'oops' in row 2500" in run("cluster", "stray.csv", "-k", "3", *STREAM)["warnings"][0]
    assert "Line 2501 has 4 cells" in error("cluster", "long.csv", *STREAM)
    assert "gap in row 2500" in error("cluster", "gap.csv", "--fill", "none", *STREAM)


def test_a_failure_in_a_late_batch_writes_nothing(tmp_path):
    FRAME.write_csv("t.csv")
    run("cluster", "t.csv", "-k", "3", "--model", "m.kohort")
    (tmp_path / "bad.csv").write_text(TEXT + "1,2,3,4,5,6,7\n")
    assert "has 7 cells" in error("predict", "m.kohort", "bad.csv", "-o", "out.csv", *STREAM)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "m.kohort", "t.csv"]


def test_streaming_is_unasked_when_memory_is_short(monkeypatch):
    FRAME.write_parquet("t.parquet")
    monkeypatch.setattr("kohort.cli._scale._ALWAYS_HELD", 0)
    monkeypatch.setattr("kohort._memory.available_bytes", lambda: 100_000)
    assert "in batches" in CliRunner().invoke(app, ["cluster", "t.parquet", "-k", "3"]).stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--memory", "lots"), "--memory takes a size"),
        (("--memory", "0GB"), "--memory takes a size"),
        (("-o", "out.xlsx", *STREAM), "in batches"),
        (("-o", "t.csv", *STREAM), "would overwrite"),
    ],
)
def test_refusals(options, complaint):
    FRAME.write_csv("t.csv")
    assert complaint in error("cluster", "t.csv", *options)


def test_a_running_cluster_gives_the_same_result():
    pytest.importorskip("distributed")
    from kohort._rows.clusters import local_cluster

    FRAME.write_parquet("t.parquet")
    commands = (
        ("cluster", "t.parquet", "-k", "3", "--model", "m.kohort"),
        ("predict", "m.kohort", "t.parquet"),
    )
    with local_cluster(2) as cluster:
        for command in commands:
            expected = run(*command, "-o", "here.csv")
            for memory in ((), STREAM):
                address = cluster.scheduler_address
                assert run(*command, "-o", "there.csv", "--scheduler", address, *memory) == expected
                assert pl.read_csv("there.csv").equals(pl.read_csv("here.csv"))
        assert cluster.scheduler.n_tasks > 20


def test_a_local_cluster_is_started_on_request():
    pytest.importorskip("distributed")
    assert run("cluster", "example:iris", "-k", "3", "--scheduler", "local") == run(
        "cluster", "example:iris", "-k", "3"
    )

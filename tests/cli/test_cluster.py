import subprocess
import sys
from typing import get_args

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import kohort
from kohort.cli import app
from kohort.cli._methods import MethodName
from tests.cli.support import birds, result_of, run
from tests.support import assert_same_groups, data_file


@pytest.fixture
def table(tmp_path):
    birds().write_csv(tmp_path / "birds.csv")
    return tmp_path / "birds.csv"


def test_with_no_options_it_finds_and_explains_the_groups(table):
    result = result_of("cluster", table)
    assert (result["k"], result["rows"], result["sizes"]) == (3, 150, [50, 50, 50])
    assert (result["columns"], result["warnings"]) == (["wing, mm", "mass"], [])
    assert [group["rule"]["precision"] for group in result["groups"]] == [1, 1, 1]
    printed = run("cluster", table)
    assert "Left out: ring (an identifier)" in printed.stderr
    assert "kind is jay (100%; overall 33%)" in printed.stdout


@pytest.mark.parametrize("method", get_args(MethodName))
def test_every_method_labels_the_rows_and_its_model_agrees(table, tmp_path, method):
    out, again, model = tmp_path / "out.csv", tmp_path / "again.csv", tmp_path / "m.kohort"
    result_of("cluster", table, "-k", 3, "--method", method, "-o", out, "--model", model)
    labelled = pl.read_csv(out, infer_schema=False)
    assert labelled[:, :4].equals(pl.read_csv(table, infer_schema=False))
    assert_same_groups(labelled["cluster"], labelled["kind"])
    assert result_of("predict", model, table, "-o", again)["warnings"] == []
    assert pl.read_csv(again, infer_schema=False).drop("far").equals(labelled)
    assert kohort.load(model).predict(birds()).tolist() == labelled["cluster"].cast(int).to_list()


@pytest.mark.parametrize("method", ["gmm", "fcm", "kmedoids", "isodata", "ward"])
def test_other_methods_choose_k_too(table, method):
    assert result_of("cluster", table, "--method", method)["sizes"] == [50, 50, 50]


def test_noise_has_no_groups(tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).random((400, 3)))
    result = result_of("cluster", tmp_path / "noise.npy", "--report", tmp_path / "r.html")
    assert result["sizes"] == [400]
    assert "No groups" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_it_works_in_a_pipe(table):
    options = "-k", 2, "--columns", "wing, mm", "-o", "-", "--quiet"
    piped = run("cluster", "-", *options, stdin=table.read_bytes())
    labelled = pl.read_csv(piped.stdout_bytes)
    assert_same_groups(labelled["cluster"], labelled["kind"] == "wren")
    assert piped.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "{table}"], "would overwrite"),
        (["--report", "{table}"], "would overwrite"),
        (["-o", "{folder}/x.csv", "--model", "{folder}/x.csv"], "would overwrite"),
        (["-o", "{folder}/absent/x.csv"], "folder does not exist"),
        (["-o", "{folder}/x.pdf"], "end it in .csv"),
        (["-k", "151"], "birds.csv: -k 151 asks for more groups than there are rows (150)"),
        (["-k", "few"], "neither auto nor"),
        (["--columns", "mas"], "birds.csv: There is no column 'mas' (is it 'mass'?)"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(table, tmp_path, arguments, message):
    before = table.read_bytes()
    failed = run("cluster", table, *(a.format(table=table, folder=tmp_path) for a in arguments))
    assert (failed.exit_code, failed.stdout) == (2, "")
    assert message in failed.stderr
    assert (table.read_bytes(), list(tmp_path.iterdir())) == (before, [table])


def test_cells_cannot_steer_the_terminal(tmp_path):
    loud = birds().with_columns(kind="\x1b[2J[bold]" + pl.col("kind")).rename({"mass": "\x1b[31m"})
    loud.write_csv(tmp_path / "t.csv")
    printed = run("cluster", tmp_path / "t.csv", "-k", 3)
    assert "\x1b" not in printed.output
    assert r"\x1b[2J[bold]jay (100%)" in printed.stdout


def test_help_has_examples_and_loads_no_library():
    assert all("Example" in command.callback.__doc__ for command in app.registered_commands)
    code = "import sys, kohort.cli; sys.exit(len({'numpy', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("method", "least"), [("kmeans", 0.77), ("gmm", 0.94)])
def test_penguins_fall_into_their_species_on_every_seed(method, least):
    for seed in range(10):
        options = "-k", 3, "--method", method, "--seed", seed, "-o", "-"
        out = pl.read_csv(run("cluster", data_file("tables/penguins.csv"), *options).stdout_bytes)
        assert len(out) == 344
        assert adjusted_rand_score(out["species"], out["cluster"]) >= least


@pytest.mark.parametrize(
    ("name", "used", "unused"),
    [
        ("penguins_raw.csv", 6, {"Sample Number", "Date Egg", "Comments"}),
        ("wholesale_customers.csv", 6, {"Channel", "Region"}),
        ("winequality-red.csv", 11, {"quality"}),
        ("letter.csv.gz", 16, {"lettr"}),
    ],
)
def test_real_tables_are_compared_by_their_measurements(name, used, unused):
    result = result_of("cluster", data_file(f"tables/{name}"), "-k", 2)
    assert (len(result["columns"]), unused & set(result["columns"])) == (used, set())


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_full_disk_gives_one_message_and_no_file(name, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    command = [sys.executable, "-c", f"{limit}; from kohort.cli import main; main()", "cluster"]
    options = ["example:digits", "-k", "3", "--quiet", "-o", name]
    (folder := tmp_path / "full").mkdir()
    ended = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)
    assert ended.returncode == 2
    assert ended.stderr.startswith(f"Error: {name}: ")
    assert ended.stderr.count("\n") == 1
    assert list(folder.iterdir()) == []


def test_the_order_of_the_columns_changes_no_group(tmp_path):
    table, sizes = pl.read_csv(data_file("tables/penguins.csv"))[1::3], set()
    for shift in range(table.width):
        table[table.columns[shift:] + table.columns[:shift]].write_csv(tmp_path / "t.csv")
        sizes.add(tuple(sorted(result_of("cluster", tmp_path / "t.csv", "-k", 3)["sizes"])))
    assert len(sizes) == 1

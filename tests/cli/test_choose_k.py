import numpy as np
import pytest

from tests.cli.support import birds, result_of, run


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm", "ward"])
def test_it_counts_the_groups(tmp_path, method):
    birds().write_csv(table := tmp_path / "birds.csv")
    result = result_of("choose-k", table, "--max-k", 8, "--method", method)
    assert (result["k"], result["best"]["silhouette"], result["warnings"]) == (3, 3, [])


def test_noise_has_no_groups(tmp_path):
    np.save(table := tmp_path / "noise.npy", np.random.default_rng(0).random((500, 3)))
    assert "No groups" in run("choose-k", table, "--report", tmp_path / "k.html").stdout
    assert "No groups" in (tmp_path / "k.html").read_text(encoding="utf-8")

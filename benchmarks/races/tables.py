"""From a CSV file to a labelled file, as whole processes: the command against the usual script."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
from platformdirs import user_cache_path

from benchmarks import inputs
from benchmarks.race import Race

SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1])
X = StandardScaler().fit_transform(table.fillna(table.median()))
table["cluster"] = KMeans(int(sys.argv[2]), random_state=0).fit_predict(X)
table.to_csv(sys.argv[3], index=False)
"""


def _job(n, d, k):
    path = user_cache_path("kohort-benchmarks", ensure_exists=True) / f"table-{n}x{d}.csv"
    if not path.exists():
        pl.from_numpy(inputs.blobs(n, d, k).astype(np.float64).round(4)).write_csv(path)
    return str(path), str(k), str(path.with_name("labelled.csv"))


def _python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def _command(job):
    _python("-m", "kohort", "cluster", job[0], "-k", job[1], "-o", job[2])


def _script(job):
    _python("-c", SCRIPT, *job)


def _cost(job, _):
    """The share of the variance that is left within the written file's clusters."""
    table, values = pl.read_csv(job[2]), pl.exclude("cluster")
    left = table.select(((values - values.mean().over("cluster")) ** 2).mean() / values.var(ddof=0))
    return left.to_numpy().mean()


CONTENDERS = {"kohort": _command, "pandas, sklearn": _script}
RACES = [
    Race(f"file to file: {n}x{d}, k={k}", partial(_job, n, d, k), CONTENDERS, _cost, target)
    for n, d, k, target in [(1_000_000, 20, 8, 3), (344, 4, 3, 0.8)]
]

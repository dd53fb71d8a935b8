"""Running a peer that is written in R."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.race import Timed


def in_r(package: str, expression: str, **matrices: np.ndarray) -> Timed:
    """Time an R expression of some matrices, without start-up and transfers. It gives a matrix."""
    with tempfile.TemporaryDirectory() as folder:
        script = [f"library({package})"]
        for name, matrix in matrices.items():
            np.asarray(matrix, np.float64).T.tofile(Path(folder, name))
            script.append(f"{name} <- matrix(readBin('{name}', 0, {matrix.size}), {len(matrix)})")
        script += [
            f"seconds <- system.time(result <- as.matrix({expression}))[['elapsed']]",
            "writeBin(c(seconds, ncol(result), t(result)), '.result')",
        ]
        subprocess.run(["Rscript", "-e", "; ".join(script)], cwd=folder, check=True)
        values = np.fromfile(Path(folder, ".result"))
    return Timed(values[2:].reshape(-1, int(values[1])), values[0])

"""The kernels' cache on disk."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import resource, sys
import numpy as np
from kohort._cpu.compiler import on_first_compile
from kohort._cpu.extent import greatest_magnitude

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
with on_first_compile(lambda: print("compiled")):
    print(greatest_magnitude(np.array([1, -3], sys.argv[1]), 1))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
def test_a_full_disk_or_a_cut_file_costs_only_time(tmp_path):
    def run(dtype, room=10**9):
        command = [sys.executable, "-c", SCRIPT, dtype, str(room)]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run("f4") == run("f8", room=3000) == run("f8") == ["compiled", "3.0"]
    assert run("f4") == run("f8") == ["3.0"]
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:100])
    assert run("f4") == ["compiled", "3.0"]

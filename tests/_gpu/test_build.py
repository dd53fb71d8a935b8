"""The kernels compile for an H100, whether or not there is one."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import kohort

SHARED_BYTES = 99 * 1024  # the least that a card of compute capability 8.0 or later gives a block


def test_every_kernel_builds_for_sm_90():
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command, root = [sys.executable, "-m", "tests._gpu.build", "90"], Path(__file__).parents[2]
    printed = subprocess.check_output(command, cwd=root, env=environment, text=True)
    kernels = [json.loads(line) for line in printed.splitlines()]

    sources = "".join(path.read_text() for path in Path(kohort.__file__).parent.glob("_gpu/*.py"))
    launched = set(re.findall(r"launch\(\s*(\w+),", sources))
    assert {kernel["name"] for kernel in kernels} == launched
    assert max(kernel["shared"] for kernel in kernels) <= SHARED_BYTES
    for uses in (" ".join(kernel["uses"]) for kernel in kernels if kernel["name"] == "_filter"):
        assert "f32.f16.f16" in uses  # tensor cores, adding in float32
        assert "ftz" not in uses  # a tagged score of 0 is subnormal
    assert not [use for kernel in kernels for use in kernel["uses"] if re.match(r"atom.*\.f", use)]

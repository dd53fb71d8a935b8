"""Choosing a device, with or without the gpu extra."""

import subprocess
import sys

import pytest

from kohort import KMeans
from tests.support import B


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", None, 0])
def test_unknown_devices(device):
    with pytest.raises(ValueError, match="device must be one of"):
        KMeans(2, device=device).fit(B)


def test_a_gpu_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(ValueError, match="gpu extra"):
        KMeans(2, device="cuda").fit(B)


def test_the_cpu_never_imports_pytorch():
    script = (
        f"import sys, kohort; kohort.KMeans(2, init='first').fit({B.tolist()}); "
        "print([name for name in ('torch', 'triton') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"

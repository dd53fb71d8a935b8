"""These tests run on a card if there is one, and otherwise in Triton's interpreter.

Triton reads ``TRITON_INTERPRET`` as it is imported, so no test module imports `kohort._gpu` at its
top, and the variable is set for these tests alone.
"""

import importlib.util

import pytest

collect_ignore = ["build.py"]  # a script: looking for doctests in it would import Triton


@pytest.fixture(autouse=True)
def card(monkeypatch):
    """The device that ``device="cuda"`` computes on."""
    if not all(map(importlib.util.find_spec, ("torch", "triton"))):
        pytest.skip("needs the gpu extra (PyTorch and Triton)")
    import torch

    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    return torch.device("cpu")


@pytest.fixture
def real_card(card):
    """For work that would take the interpreter minutes."""
    if card.type != "cuda":
        pytest.skip("needs an NVIDIA GPU")
    return card


@pytest.fixture
def shards():
    """Makes the CPU's shard and the card's, of the same rows."""
    import torch

    from kohort.estimators._input import memory_rows

    def both(X, weights=None):
        tensor = torch.tensor(X, device="cuda" if torch.cuda.is_available() else "cpu")
        return memory_rows(X, weights).shard, memory_rows(tensor, weights, card="cuda").shard

    return both

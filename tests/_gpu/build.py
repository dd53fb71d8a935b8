"""Compile the kernels for a card that is not there, and print what each needs, as JSON lines.

    python -m tests._gpu.build [CAPABILITY]

The real passes run on tensors of zeros in the host's memory, with each launch turned into a
compilation, so the kernels are built with just the types, tiles and alignments that they get.
"""

import json
import re
import sys
from types import SimpleNamespace

import numpy as np

from kohort._passes import Fuzziness, Gaussians


def compile_instead_of_launching(capability):
    import torch
    import triton
    from triton.backends.compiler import GPUTarget

    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
        )
    )
    torch.Tensor.new_empty = torch.Tensor.new_zeros  # no kernel will fill them
    built = {}

    def launcher(kernel, grid):
        def build(*args, **options):
            binary = kernel.warmup(*args, grid=grid, **options)
            built[binary.hash] = binary

        return build

    triton.JITFunction.__getitem__ = launcher
    return built


def shard_of(d, dtype, *, weighted=False):
    import torch

    from kohort._gpu.shard import CardShard

    X = torch.zeros((64, d), dtype=getattr(torch, dtype))
    return CardShard(X, np.ones(64) if weighted else None, 1.0)


def run_passes():
    shard_of(3, "float32").hard_sums(np.ones((16, 3)), "euclidean")
    shard_of(768, "float32", weighted=True).hard_sums(np.ones((1024, 768)), "euclidean")
    shard_of(128, "float16").nearest_costs(np.ones((4096, 128)), "euclidean")
    shard_of(9, "float64").nearest(np.ones((1, 9)), "euclidean")

    shard, centres = shard_of(20, "float32", weighted=True), np.ones((20, 20))
    shard.two_nearest(centres, "cosine")
    for metric in ("manhattan", "chebyshev", "hamming"):
        shard.costs(centres, metric)
    shard.fuzzy_sums(centres, Fuzziness(2))
    shard.memberships(centres, Fuzziness(1.5, sigma=1e-30))
    shard.gaussian_sums(Gaussians(np.ones(20), centres, np.ones((20, 20, 20))))
    shard_of(1, "float16").gaussian_sums(Gaussians(np.ones(1), np.ones((1, 1)), np.ones((1, 1))))


if __name__ == "__main__":
    binaries = compile_instead_of_launching(int(sys.argv[1]) if sys.argv[1:] else 90)
    run_passes()
    for binary in binaries.values():
        ptx = binary.asm["ptx"]
        instructions = sorted(set(re.findall(r"\b(?:wgmma|mma|min|max|atom)\.[\w.]+", ptx)))
        report = {"name": binary.name, "shared": binary.metadata.shared, "uses": instructions}
        print(json.dumps(report))

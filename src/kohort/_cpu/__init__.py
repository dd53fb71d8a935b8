"""The passes on the CPU. Only this package imports Numba."""

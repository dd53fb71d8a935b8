"""The kernels that build and cut trees."""

"""The passes on an NVIDIA card: Triton kernels over PyTorch's tensors."""

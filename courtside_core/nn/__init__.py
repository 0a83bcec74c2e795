"""PyTorch utilities that both models share: layers, CPU kernels, precision and threading."""

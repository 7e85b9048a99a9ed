"""Compiled kernels, threads and size limits."""

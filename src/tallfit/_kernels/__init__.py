"""Compiled code. Kernels return status codes: they raise nothing and start no threads."""

"""Runs kernels over rows: on threads, in order, and with their status codes made errors."""

"""Compiled code. It returns status codes, and raises nothing."""

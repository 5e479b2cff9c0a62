"""Absorbed effects: between the rows and the levels, and among the levels."""

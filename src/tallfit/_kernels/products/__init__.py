"""Arithmetic on a panel: Gram tiles, linear combinations and reflections."""

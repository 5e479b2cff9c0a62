"""Absorbed effects: finding each column's effects, and taking them out of the rows."""

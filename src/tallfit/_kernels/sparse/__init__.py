"""Rows with few entries. Row i has entries starts[i]..starts[i + 1], by rising column.

If there are no `values`, each is 1.
"""

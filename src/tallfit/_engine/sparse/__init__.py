"""Blocks with coded or sparse columns, at a cost for each row that their number does not affect."""

"""Formulas: formulaic parses them, and the columns are made here, a piece at a time."""

"""Formulas: parsed, learnt from the rows, then frozen as a Design that makes their columns."""

"""A result for each row."""

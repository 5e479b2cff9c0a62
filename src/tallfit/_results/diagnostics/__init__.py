"""Results for each row."""

"""Running the Python in a term."""

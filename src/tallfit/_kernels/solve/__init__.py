"""From a State to a solution."""

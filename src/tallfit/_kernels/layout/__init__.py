"""How States, solutions and panels lie in memory, and the numbers that they hold."""

"""Each way of holding rows, as a Source."""

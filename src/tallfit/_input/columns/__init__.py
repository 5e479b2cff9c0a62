"""Arrays and tables as columns of numbers or of labels."""

"""Work on the codes of labels."""

"""Many small fits in one call."""

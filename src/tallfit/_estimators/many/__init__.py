"""Many fits from one Block."""

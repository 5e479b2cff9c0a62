"""From panels to a State."""

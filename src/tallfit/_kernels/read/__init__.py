"""From the user's arrays to a checked panel."""

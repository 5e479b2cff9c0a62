"""From a formula's text to its terms. No row is read here."""

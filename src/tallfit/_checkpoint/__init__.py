"""The file that `Accumulator.save` writes."""

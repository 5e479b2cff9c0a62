"""What the passes read and make: Blocks and States."""

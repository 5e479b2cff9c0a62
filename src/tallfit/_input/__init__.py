"""Turns what users hold into checked Sources."""

"""Summaries, tables and the numbers behind plots."""

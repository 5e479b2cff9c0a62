"""Factorisations, and the geometry that follows from them."""

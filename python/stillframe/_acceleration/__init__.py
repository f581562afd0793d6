"""Compiles code that has no decorator."""

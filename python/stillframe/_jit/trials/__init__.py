"""Finds out by trial what the loaded NumPy and SciPy do, so that compiled code can do the same."""

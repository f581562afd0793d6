"""Compares each native operation with NumPy, on arguments that Hypothesis draws."""

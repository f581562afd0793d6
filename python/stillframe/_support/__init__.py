"""Holds the small helpers that several parts of the package share."""

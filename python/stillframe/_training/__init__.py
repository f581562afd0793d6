"""Holds the helpers of `stillframe.checkpoint`, `stillframe.summary` and `stillframe.callbacks`."""

"""Holds the helpers of `stillframe.testing`."""

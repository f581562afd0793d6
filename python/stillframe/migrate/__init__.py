"""Implements `stillframe migrate`, which writes a copy of a source tree with decorators added."""

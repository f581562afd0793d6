"""Implements `export`, `load` and `stillframe package`. docs/packages.md specifies the format."""

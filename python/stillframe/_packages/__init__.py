"""Packages: `export`, `load` and their command. docs/packages.md specifies the format."""

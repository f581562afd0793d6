"""Holds the small subcommands of `stillframe`, and the IPython magic."""

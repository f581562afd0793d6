"""The small commands of `stillframe`, and the IPython magic."""

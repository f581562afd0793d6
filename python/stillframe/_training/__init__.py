"""What stands behind `stillframe.checkpoint`, `stillframe.summary` and `stillframe.callbacks`."""

"""What stands behind `stillframe.testing`."""

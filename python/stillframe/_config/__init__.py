"""Settings, the disk cache, and what is reported about the installation."""

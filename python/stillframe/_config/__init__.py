"""Handles the settings and the disk cache's folder, and describes the installation."""

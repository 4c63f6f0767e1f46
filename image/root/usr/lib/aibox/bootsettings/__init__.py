"""Reads the settings on the boot partition, and applies them at each boot."""

"""The ways from a scan to an image."""

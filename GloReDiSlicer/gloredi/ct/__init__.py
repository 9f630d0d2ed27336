"""The physics of a scan: geometry, projection, noise and filtered back-projection."""

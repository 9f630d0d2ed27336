"""The ways from a scan to an image. `catalogue` lists them, and `protocol` says what one is."""

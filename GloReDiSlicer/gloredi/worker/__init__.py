"""The process that runs the engine for Slicer."""

"""The worker process as Slicer sees it: its client and its jobs."""

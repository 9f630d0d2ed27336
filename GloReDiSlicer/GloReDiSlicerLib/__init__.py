"""The Slicer side of GloReDi. It never imports torch: the engine runs in a worker process."""

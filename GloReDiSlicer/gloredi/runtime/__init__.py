"""Where and how the work runs: devices, chunks, ranks, memory and files."""

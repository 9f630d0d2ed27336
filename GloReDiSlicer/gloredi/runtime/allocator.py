"""Memory and threads, in the processes that GloReDi owns."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def prepare_process() -> None:
    """To be called before torch is imported."""
    # A thread that spins for long takes a busy core from the very one that it waits for. One that
    # sleeps at once doubles the time of a single slice.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Stop glibc from returning each layer's buffer to the system, to fault it in again at once."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 2**30)
        mallopt(_ARENA_MAX, 1)

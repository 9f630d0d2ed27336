"""Prints one network's seconds per slice, and the bytes that it adds to the peak memory.

Arguments: an architecture or `baseline`, and the size.
"""

import resource
import sys
from functools import partial

import torch

from gloredi.ct.scanner import Scanner
from gloredi.methods.catalogue import ARCHITECTURES
from gloredi.runtime.allocator import keep_freed_memory
from gloredi.settings import Acquisition
from measuring import DEVICE, seconds
from paper_baseline import PaperBaseline


def peak_bytes() -> int:
    if DEVICE.torch.type == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


@torch.no_grad()
def main(architecture: str, size: int) -> None:
    image = torch.rand(1, size, size, device=DEVICE.torch)
    scan = Scanner(Acquisition(photons=None), size, 1).simulate(image, [0])
    keep_freed_memory()
    before = peak_bytes()
    if architecture == "baseline":
        duration = seconds(partial(PaperBaseline().eval().to(DEVICE.torch), image[None]), 5)
    else:
        network = ARCHITECTURES[architecture].make()
        network.prepare_for_use(DEVICE.torch)
        duration = seconds(lambda: network(scan), 5)
    print(duration, peak_bytes() - before)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

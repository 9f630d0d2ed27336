"""Prints the seconds of the paper's network on one slice, set up as our own runs are."""

from functools import partial

import torch

from gloredi.runtime.allocator import keep_freed_memory
from measuring import DEVICE, seconds
from paper_baseline import PaperBaseline

if __name__ == "__main__":
    keep_freed_memory()
    image = torch.rand(1, 1, 512, 512, device=DEVICE.torch)
    with torch.no_grad():
        print(seconds(partial(PaperBaseline().eval().to(DEVICE.torch), image)))

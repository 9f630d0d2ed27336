"""Sparse-view CT simulation and reconstruction. For research, not for diagnosis.

Importing this package loads nothing else, so that Slicer can use its light modules without torch.
"""

__version__ = "0.3.0"

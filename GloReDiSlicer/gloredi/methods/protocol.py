"""What a reconstruction method is: a scan goes in, and an image comes out."""

from typing import Protocol, runtime_checkable

from torch import Tensor

from gloredi.ct.scan import Scan
from gloredi.runtime.waves import Linked


class Method(Protocol):
    """It may have a `memory_factor`: the memory that a slice takes in it, over `gloredi-dc`'s.

    It may say whether it is `thread_safe`. GloReDi's are, and a user's own is taken not to be.
    """

    def __call__(self, scan: Scan, /) -> Tensor:
        """Density, which is 0 in air and 1 in water, as (slices, size, size)."""


@runtime_checkable
class LinkedMethod(Method, Protocol):
    """A method that reads neighbouring slices when the views are staggered."""

    def linked(self, scan: Scan) -> Linked[Tensor]:
        """The same as a call, pausing wherever it needs the chunks on either side."""

"""Windows of HU, as (lowest, highest)."""

from collections.abc import Sequence

from gloredi.errors import GloReDiError
from gloredi.options import Choice, Number, Option, Several

METRIC_WINDOWS = {"wide": (-1000, 2000), "soft_tissue": (-200, 300)}

PRESETS = {
    "soft-tissue": METRIC_WINDOWS["soft_tissue"],
    "abdomen": (-135, 215),
    "liver": (-15, 135),
    "lung": (-1200, 200),
    "bone": (-100, 900),
    "brain": (0, 100),
    "air": (-926, 74),
    "medium": (-1000, 1000),
    "wide": METRIC_WINDOWS["wide"],
}
"""Abdomen, lung, bone, brain and air are Slicer's; soft-tissue, medium and wide are the paper's."""


type Window = tuple[float, float]
_ENDS = Several(Number(-1e6, 1e6), count=2)

WINDOW = Option("window", "soft-tissue", Choice(PRESETS), "for the pictures", "Window")
WINDOW_HU = Option(
    "window_hu",
    None,
    _ENDS,
    "any other window for the pictures",
    metavar=("LOW", "HIGH"),
)


def window_of(window: str | Sequence[float]) -> Window:
    """Of a preset's name, or of its two ends."""
    if isinstance(window, str):
        return PRESETS[WINDOW.check(window)]
    low, high = _ENDS.check("A window", window)
    if low >= high:
        raise GloReDiError(f"A window runs from a lower HU to a higher, not {low:g} to {high:g}.")
    return low, high

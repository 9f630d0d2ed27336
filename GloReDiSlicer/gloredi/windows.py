"""Windows of HU, as (lowest, highest)."""

from gloredi.options import Choice, Option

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


WINDOW = Option("window", "soft-tissue", Choice(PRESETS), "for the pictures", "Window")


def window_of(preset: str) -> tuple[int, int]:
    return PRESETS[WINDOW.check(preset)]

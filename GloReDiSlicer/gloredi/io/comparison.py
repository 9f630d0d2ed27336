"""A result's `comparison.png`: the reference and each method side by side."""

from gloredi.io.sheets import Sheet, caption
from gloredi.report import FBP, Result, slices_note, titles
from gloredi.windows import PRESETS


def comparison_png(result: Result) -> bytes:
    """The middle slice, with the whole volume's figures. Empty slices are passed over."""
    stacks = {image: volume.stack() for image, volume in result.volumes().items()}
    hu, (rows_mm, columns_mm) = stacks[FBP].hu, stacks[FBP].spacing_mm
    middle = _middle(result)
    window = result.report.get("window_hu") or PRESETS["soft-tissue"]
    sheet = Sheet(1, len(stacks), 512, hu[middle], rows_mm / columns_mm, window)
    named, metrics = titles(result.report), result.report.get("metrics", {})
    for column, (image, stack) in enumerate(stacks.items()):
        figures = caption(metrics[image]) if image in metrics else ""
        sheet.tile(0, column, stack.hu[middle], named[image], figures)
    note = slices_note(result.report) if metrics else ""
    return sheet.png(note and f"{note} ", result.report["notice"])


def _middle(result: Result) -> int:
    """As a stack counts its slices."""
    places = range(result.fbp.slice_count)
    indices = result.report.get("per_slice", {}).get("slice", places)
    empty = set(result.report.get("empty_slices", ()))
    pairs = zip(places, result.fbp.in_stored_order(indices), strict=True)
    filled = [place for place, index in pairs if index not in empty] or places
    return filled[len(filled) // 2]

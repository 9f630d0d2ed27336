"""A result's `comparison.png`: the reference and each method side by side."""

from gloredi.io.sheets import Sheet, caption
from gloredi.report import FBP, Result, titles
from gloredi.windows import PRESETS


def comparison_png(result: Result) -> bytes:
    """The middle slice, with the whole volume's figures."""
    stacks = {image: volume.stack() for image, volume in result.volumes().items()}
    hu, (rows_mm, columns_mm) = stacks[FBP].hu, stacks[FBP].spacing_mm
    middle = len(hu) // 2
    sheet = Sheet(1, len(stacks), 512, hu[middle], rows_mm / columns_mm, PRESETS["soft-tissue"])
    named, metrics = titles(result.report), result.report.get("metrics", {})
    for column, (image, stack) in enumerate(stacks.items()):
        figures = caption(metrics[image]) if image in metrics else ""
        sheet.tile(0, column, stack.hu[middle], named[image], figures)
    return sheet.png(f"Figures are means of {len(hu)} slices. " if metrics and len(hu) > 1 else "")

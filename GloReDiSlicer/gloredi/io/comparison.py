"""The reference, FBP and the student side by side."""

from pathlib import Path
from typing import Any

from gloredi.io.sheets import Sheet
from gloredi.report import COLUMNS, Result, titles
from gloredi.windows import PRESETS


def caption(figures: dict[str, Any]) -> str:
    return f"{COLUMNS[0].text(figures)} dB, SSIM {COLUMNS[1].text(figures)}"


def save_comparison(result: Result, path: Path) -> None:
    """The middle slice, with the whole volume's figures."""
    stacks = {image: volume.stack() for image, volume in result.volumes().items()}
    hu, (rows_mm, columns_mm), _ = stacks["fbp"]
    middle = len(hu) // 2
    sheet = Sheet(1, len(stacks), 512, hu[middle], rows_mm / columns_mm, PRESETS["soft-tissue"])
    named, metrics = titles(result.report), result.report.get("metrics", {})
    for column, (image, stack) in enumerate(stacks.items()):
        figures = caption(metrics[image]) if image in metrics else ""
        sheet.tile(0, column, stack.hu[middle], named[image], figures)
    sheet.save(path, f"Figures are means of {len(hu)} slices. " if metrics and len(hu) > 1 else "")

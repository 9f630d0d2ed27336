"""A lesion test: the lesion's surroundings by FBP, above the same by the student."""

from pathlib import Path

from gloredi.io.sheets import Sheet
from gloredi.report import titles
from gloredi.studies.lesion import LesionTest


def save_lesion_test(test: LesionTest, model: str, window: tuple[int, int], path: Path) -> None:
    sheet = Sheet(2, 1 + len(test.rows) // 2, 300, test.images[0], test.aspect, window)
    for number, (row, image) in enumerate(zip(test.rows, test.images, strict=True)):
        title = titles({"settings": {"views": row["views"], "model": model}})[row["method"]]
        cnr = "" if row["cnr"] is None else f", CNR {row['cnr']:.1f}"
        figures = f"{row['contrast_kept']:.0%} of the contrast{cnr}"
        sheet.tile(int(row["method"] == "gloredi"), (number + 1) // 2, image, title, figures)
    sheet.save(path, f"{test.lesion.diameter_mm:g} mm, {test.lesion.contrast_hu:+g} HU. ")

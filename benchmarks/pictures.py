"""Draws the docs' pictures from the bundled sample, through the panel in the tests' host."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).parents[1]
PICTURES = ROOT / "Resources" / "Screenshots"
LIVER_RAS = (-129, 190, -121)
sys.path[:0] = [str(ROOT / name) for name in ("Testing", "GloReDiSlicer")]


def main() -> None:
    import host

    app = host.start()
    from gloredi.io.comparison import comparison_png
    from GloReDiSlicerLib.scene.layout import SLICE_VIEWS
    from host.user import User

    user = User(app.openModule())
    for button in ("sample", "views36", "apply"):
        user.click(button)
    result = user.logic.result()
    (PICTURES / "comparison.png").write_bytes(comparison_png(result.volumes()))
    user.logic.sweep(result.input).savePicture(PICTURES / "sweep.png", overwrite=True)
    user.logic.lesionTest(result.input, LIVER_RAS).savePicture(
        PICTURES / "lesion.png", overwrite=True
    )

    for view in user.logic.views.sliceNodes:
        view.SetFieldOfView(330, 330, 1)
        view.SetXYZOrigin(0, -45, 0)
    user.module.parent.resize(440, 640)
    user.settle()
    views = Image.fromarray(np.hstack([app.viewImage(view) for view in SLICE_VIEWS]))
    with tempfile.TemporaryDirectory() as scratch:
        user.module.parent.grab().save(f"{scratch}/panel.png")
        panel = Image.open(f"{scratch}/panel.png").convert("RGB")
    sheet = Image.new("RGB", (panel.width + views.width, panel.height))
    sheet.paste(panel)
    sheet.paste(views, (panel.width, (panel.height - views.height) // 2))
    pen, width = ImageDraw.Draw(sheet), views.width // 3
    for number, view in enumerate(user.logic.views.sliceNodes):
        left = panel.width + number * width
        pen.rectangle(
            (left + 1, 0, left + width - 2, 24),
            tuple(round(255 * c) for c in view.GetLayoutColor()),
        )
        pen.text((left + 8, 3), view.GetLayoutLabel(), "black", ImageFont.load_default(15))
    sheet.save(PICTURES / "panel.png")
    app.closeModule(user.module)


if __name__ == "__main__":
    main()

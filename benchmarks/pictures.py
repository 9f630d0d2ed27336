"""Draws the docs' pictures from the bundled sample, through the logic in the tests' host.

panel.png is not among them: it is a screenshot of desktop Slicer after step 1 of the tutorial.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PICTURES = ROOT / "Resources" / "Screenshots"
LIVER_RAS = (-129, 190, -121)
sys.path[:0] = [str(ROOT / name) for name in ("Testing", "GloReDiSlicer")]


def main() -> None:
    import host

    app = host.start()
    from gloredi.io.comparison import comparison_png

    module = app.openModule()
    logic = module.logic
    logic.parameters["preview"] = False
    sample = logic.loadSample()
    result = logic.process(sample, views=36)
    (PICTURES / "comparison.png").write_bytes(comparison_png(result.volumes()))
    logic.sweep(sample).savePicture(PICTURES / "sweep.png", overwrite=True)
    logic.equalDose(sample).savePicture(PICTURES / "dose.png", overwrite=True)
    logic.lesionTest(sample, LIVER_RAS).savePicture(PICTURES / "lesion.png", overwrite=True)
    app.closeModule(module)


if __name__ == "__main__":
    main()

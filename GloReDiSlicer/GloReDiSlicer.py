"""Slicer's entry point. It finds the four classes by their names."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from GloReDiSlicerLib.logic import Logic
from GloReDiSlicerLib.panel.panel import Panel
from GloReDiSlicerLib.scene.layout import layoutNode, registerLayouts, viewCount


def _awaitComparison() -> None:
    """A saved scene may open the comparison before the module ever is, and its views need the
    module for their titles."""

    def onLayout(*_args: Any) -> None:
        if viewCount():
            qt.QTimer.singleShot(0, lambda: slicer.util.getModuleLogic("GloReDiSlicer"))

    registerLayouts()
    if (node := layoutNode()) is not None:
        node.AddObserver("ModifiedEvent", onLayout)


class GloReDiSlicer(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("GloReDi")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Tomographic Reconstruction")]
        parent.contributors = ["The GloReDi for 3D Slicer developers"]
        parent.helpText = _(
            "Simulates a sparse-view scan of a CT volume, and compares filtered back-projection "
            "with a student network. Choose a volume and a number of views, then press Apply. "
            "For research, not for diagnosis."
        )
        parent.acknowledgementText = _(
            "The method is GloReDi (Li, Ma, Chen, Zhang and Shan, ICCV 2023). The sample slice "
            "and the training scans are from The Cancer Imaging Archive (CC BY 3.0 and 4.0) and "
            "the Visible Human Project, courtesy of the U.S. National Library of Medicine."
        )
        slicer.app.startupCompleted.connect(lambda *_args: _awaitComparison())


class GloReDiSlicerLogic(Logic, ScriptedLoadableModuleLogic):
    """See `Logic` for the methods, and docs/console.md for recipes."""


class GloReDiSlicerWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        self.logic = GloReDiSlicerLogic()
        self.panel = Panel(self.logic)
        self.layout.addWidget(self.panel.widget)
        if self.parent.property("isEntered"):  # after Reload, Slicer does not enter again
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()
        self.logic.close()


class GloReDiSlicerTest(ScriptedLoadableModuleTest):
    def runTest(self, **_options: Any) -> None:
        self.test_studentBeatsFbpOnTheSample()

    def test_studentBeatsFbpOnTheSample(self) -> None:
        logic = GloReDiSlicerLogic()
        try:
            sample = logic.loadSample()
            result = logic.process(sample, views=36)
        finally:
            logic.close()
        fbp, student = (result.metrics[name]["wide"]["psnr_db"] for name in ("fbp", "gloredi"))
        self.assertGreater(student, fbp + 10)
        self.assertEqual(result.gloredi.GetSpacing(), sample.GetSpacing())
        self.delayDisplay(_("Test passed"))

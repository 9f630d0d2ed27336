"""The view sweep, the lesion test and the region figures."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.logic import Study
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.runner import Feedback
from GloReDiSlicerLib.scene.parameters import declareParameters
from GloReDiSlicerLib.worker.job import Job

declareParameters(studyViews="18 36 72 144", lesionDiameter=12, lesionContrast=-50)


class StudySection:
    def __init__(self, context: Context) -> None:
        self._context, self._logic, self._window = context, context.logic, context.studyWindow
        bound, runner, window = context.form, context.runner, context.studyWindow
        feedback = Feedback("study")
        self.widget = controls.named(desktop.section(_("What gets lost?")), "studySection", "")
        form = controls.form(self.widget)

        self._views = controls.named(
            qt.QLineEdit(), "studyViews", _("The view counts to compare, such as 18 36 72 144.")
        )
        tip = _(
            "Reconstruct the slice on screen, or the range under Scan settings, at each view count."
        )
        sweep = runner.button(
            "sweep", _("View sweep"), tip, feedback, self._startSweep, window.show
        )
        form.addRow(
            _("View counts:"),
            controls.row(bound.text("studyViews", self._views), sweep, stretched=0),
        )

        point = bound.node(
            "lesion", ["vtkMRMLMarkupsFiducialNode"], _("Its last point is the lesion's centre.")
        )
        place = controls.button(
            "place", _("Place point"), _("Then click in a slice view."), self._place
        )
        form.addRow(_("Lesion at:"), controls.row(point, place, stretched=0))
        diameter = controls.spinBox("lesionDiameter", _("The lesion's diameter."), 1, 200, _(" mm"))
        contrast = controls.spinBox(
            "lesionContrast", _("Negative is darker than the tissue around."), -1000, 3000, _(" HU")
        )
        tip = _("Scan a copy with and without the lesion, and measure how much of it is kept.")
        test = runner.button(
            "lesionTest", _("Lesion test"), tip, feedback, self._startLesionTest, window.show
        )
        form.addRow(
            _("Lesion:"),
            controls.row(
                bound.number("lesionDiameter", diameter),
                bound.number("lesionContrast", contrast),
                test,
            ),
        )

        regions = bound.node(
            "regions",
            ["vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode"],
            _("A segmentation or label map."),
        )
        tip = _("Mean HU, bias, noise and error inside each segment, for the result on screen.")
        measure = controls.button(
            "regionFigures", _("Region figures"), tip, lambda: feedback.attempt(self._measure)
        )
        form.addRow(_("Regions:"), controls.row(regions, measure, stretched=0))
        feedback.addTo(form)

    def _options(self) -> dict[str, Any]:
        parameters = self._logic.parameters
        return parameters.options() | {
            "views": controls.viewCounts(self._views),
            "window": parameters["window"],
        }

    def _startSweep(self) -> Job[Study]:
        return self._logic.startSweep(self._logic.parameters.node("input"), **self._options())

    def _startLesionTest(self) -> Job[Study]:
        parameters = self._logic.parameters
        lesion = (
            parameters.node("lesion"),
            parameters["lesionDiameter"],
            parameters["lesionContrast"],
        )
        return self._logic.startLesionTest(parameters.node("input"), *lesion, **self._options())

    def _place(self) -> None:
        scene, node = slicer.mrmlScene, self._logic.parameters.node("lesion")
        if node is None:
            node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", _("Lesion"))
            node.CreateDefaultDisplayNodes()
            self._logic.parameters.setNode("lesion", node)
        selection = scene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
        selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
        selection.SetActivePlaceNodeID(node.GetID())
        scene.GetNodeByID("vtkMRMLInteractionNodeSingleton").SwitchToSinglePlaceMode()

    def _measure(self) -> None:
        result = self._context.resultOnScreen(self.widget)
        self._window.show(self._logic.regionFigures(result, self._logic.parameters.node("regions")))

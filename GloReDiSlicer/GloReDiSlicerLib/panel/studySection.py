"""The studies of one volume, and the region figures."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.studies import equal_dose, finding, lesion
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.logic import Study
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.runner import Feedback
from GloReDiSlicerLib.scene.parameters import declareParameters
from GloReDiSlicerLib.worker.job import Job

declareParameters(
    studyViews="18 36 72 144",
    studyZoom=True,
    findingDiameter=round(finding.Parameters.diameter),
    lesionDiameter=round(lesion.Parameters.diameter),
    lesionContrast=round(lesion.Parameters.contrast),
    lesionKeep=round(lesion.Parameters.keep),
    lesionInRegion=False,
)


class StudySection:
    def __init__(self, context: Context) -> None:
        self._context, self._logic, self._window = context, context.logic, context.studyWindow
        self._feedback = Feedback("study")
        self.widget = controls.named(desktop.section(_("What gets lost?")), "studySection", "")
        self._form = controls.form(self.widget)
        self._addSliceRows()
        self._addPointRows()
        self._addRegionRow()
        self._feedback.addTo(self._form)

    def _button(self, name: str, text: str, tip: str, start: Callable[[], Job[Study]]) -> Any:
        return self._context.runner.button(
            name, text, tip, self._feedback, start, self._window.show
        )

    def _number(self, name: str, tip: str, low: int, high: int, suffix: str) -> Any:
        return self._context.form.number(name, controls.spinBox(name, tip, low, high, suffix))

    def _flag(self, name: str, text: str, tip: str) -> Any:
        return self._context.form.flag(name, controls.checkBox(name, text, tip))

    def _addSliceRows(self) -> None:
        self._views = controls.named(
            qt.QLineEdit(), "studyViews", _("The view counts to compare, such as 18 36 72 144.")
        )
        tip = _("The sweep and the equal doses picture only what is in view.")
        self._form.addRow(
            _("View counts:"),
            controls.row(
                self._context.form.text("studyViews", self._views),
                self._flag("studyZoom", _("As zoomed"), tip),
                stretched=0,
            ),
        )
        tip = _(
            "Reconstruct the slice on screen, or the range under Scan settings, at each view count."
        )
        sweep = self._button("sweep", _("View sweep"), tip, self._startSweep)
        tip = _(
            "Compare each view count, at this scan's own tube current, with all the views at the "
            "same dose. Electronic noise is {noise:g} photons, unless Scan settings gives some."
        ).format(noise=equal_dose.Parameters.electronic_noise)
        dose = self._button("equalDose", _("Equal dose"), tip, self._startEqualDose)
        self._form.addRow(_("This slice:"), controls.row(sweep, dose))

    def _addPointRows(self) -> None:
        tip = _("Its last point is the centre of the finding or the lesion.")
        point = self._context.form.node("lesion", ["vtkMRMLMarkupsFiducialNode"], tip)
        place = controls.button(
            "place", _("Place point"), _("Then click in a slice view."), self._place
        )
        self._form.addRow(_("Point:"), controls.row(point, place, stretched=0))

        diameter = self._number("findingDiameter", _("The finding's diameter."), 1, 200, _(" mm"))
        tip = _("Close-ups of what is really there, and how much of its contrast is kept.")
        follow = self._button("followFinding", _("Follow finding"), tip, self._startFinding)
        self._form.addRow(_("Real finding:"), controls.row(diameter, follow))

        diameter = self._number("lesionDiameter", _("The lesion's diameter."), 1, 200, _(" mm"))
        tip = _("Negative is darker than the tissue around.")
        contrast = self._number("lesionContrast", tip, -1000, 3000, _(" HU"))
        tip = _("Put this lesion all over the organ at the point, and measure how well it is seen.")
        test = self._button("lesionTest", _("Lesion test"), tip, self._startLesionTest)
        self._form.addRow(_("Lesion:"), controls.row(diameter, contrast, test))
        tip = _("The share of the reference's detectability that counts as enough.")
        keep = self._number("lesionKeep", tip, 1, 100, _("% of d'"))
        tip = _("Repeat the lesion inside the segment under Regions that holds the point.")
        inside = self._flag("lesionInRegion", _("Inside the region"), tip)
        self._form.addRow(_("Keep:"), controls.row(keep, inside))

    def _addRegionRow(self) -> None:
        regions = self._context.form.node(
            "regions",
            ["vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode"],
            _("A segmentation or label map."),
        )
        tip = _("Mean HU, bias, noise and error inside each segment, for the result on screen.")
        measure = controls.button(
            "regionFigures", _("Region figures"), tip, lambda: self._feedback.attempt(self._measure)
        )
        self._form.addRow(_("Regions:"), controls.row(regions, measure, stretched=0))

    def _options(self) -> dict[str, Any]:
        parameters = self._logic.parameters
        return parameters.options() | {
            "volumeNode": parameters.node("input"),
            "views": controls.viewCounts(self._views),
            "window": self._logic.views.window,
        }

    def _zoomedOptions(self) -> dict[str, Any]:
        options = self._options()
        if self._logic.parameters["studyZoom"]:
            options["crop"] = self._logic.views.visibleRegion(options["volumeNode"])
        return options

    def _startSweep(self) -> Job[Study]:
        return self._logic.startSweep(**self._zoomedOptions())

    def _startEqualDose(self) -> Job[Study]:
        options = self._zoomedOptions()
        del options["photons"]
        if not options["electronic_noise"]:
            del options["electronic_noise"]
        return self._logic.startEqualDose(**options)

    def _startFinding(self) -> Job[Study]:
        parameters = self._logic.parameters
        return self._logic.startFollowFinding(
            point=parameters.node("lesion"),
            diameter=parameters["findingDiameter"],
            **self._options(),
        )

    def _startLesionTest(self) -> Job[Study]:
        parameters = self._logic.parameters
        segment = parameters.node("regions") if parameters["lesionInRegion"] else None
        if parameters["lesionInRegion"] and segment is None:
            raise GloReDiError(_("Choose a segmentation or a label map under Regions."))
        return self._logic.startLesionTest(
            point=parameters.node("lesion"),
            diameter=parameters["lesionDiameter"],
            contrast=parameters["lesionContrast"],
            keep=parameters["lesionKeep"],
            segment=segment,
            **self._options(),
        )

    def _place(self) -> None:
        scene, node = slicer.mrmlScene, self._logic.parameters.node("lesion")
        if node is None:
            node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", _("Lesion"))
            node.CreateDefaultDisplayNodes()
            display = node.GetDisplayNode()
            display.SetGlyphType(display.Cross2D)  # a ball would hide a small finding
            self._logic.parameters.setNode("lesion", node)
        selection = scene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
        selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
        selection.SetActivePlaceNodeID(node.GetID())
        scene.GetNodeByID("vtkMRMLInteractionNodeSingleton").SwitchToSinglePlaceMode()

    def _measure(self) -> None:
        result = self._context.resultOnScreen(self.widget)
        self._window.show(self._logic.regionFigures(result, self._logic.parameters.node("regions")))

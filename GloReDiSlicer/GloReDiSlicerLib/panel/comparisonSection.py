"""How the three views are shown, and the figures of what they show."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.io.results import REPORT
from gloredi.report import COLUMNS
from gloredi.windows import PRESETS
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.runner import Feedback


class ComparisonSection:
    def __init__(self, context: Context, toggleLayout: Callable[[], None]) -> None:
        self._logic, bound, _runner = context
        self.feedback = Feedback("comparison")
        self.widget = desktop.section(_("Comparison"), collapsed=False)
        form = controls.form(self.widget)

        names = {
            "soft-tissue": _("Soft tissue"),
            "abdomen": _("Abdomen"),
            "liver": _("Liver"),
            "lung": _("Lung"),
            "bone": _("Bone"),
            "brain": _("Brain"),
            "air": _("Air"),
            "medium": _("Medium"),
            "wide": _("Wide"),
        }
        items = [
            (f"{names[key]}  (W {high - low}, L {(low + high) // 2})", key)
            for key, (low, high) in PRESETS.items()
        ]
        window = bound.choice(
            "window", controls.choice("window", _("The window of all three views."), items)
        )
        # Choosing the same preset again undoes a drag in the views.
        window.activated.connect(
            lambda *_args: self._logic.views.setWindow(controls.chosen(window))
        )
        form.addRow(_("Window:"), window)

        self._fade = controls.named(
            qt.QSlider(qt.Qt.Horizontal), "fade", _("Fade the student's view into FBP.")
        )
        self._fade.setRange(0, 100)
        ends = qt.QLabel(_("Student")), qt.QLabel(_("FBP"))
        form.addRow(
            _("Fade:"),
            controls.row(ends[0], bound.number("fade", self._fade), ends[1], stretched=1),
        )
        tip = _("Colour the errors above 40 HU, from red to yellow at 240 HU.")
        form.addRow("", bound.flag("errorMap", controls.checkBox("errorMap", _("Error map"), tip)))

        self._caption = controls.label("figuresCaption")
        self._table = controls.named(
            qt.QTableWidget(),
            "figures",
            _("Against the input, inside -1000 to 2000 HU; for soft tissue, -200 to 300 HU."),
        )
        self._table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self._table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self._previewFeedback = Feedback("preview")
        form.addRow(self._previewFeedback.message)
        form.addRow(self._caption)
        form.addRow(self._table)

        self._layout = controls.button(
            "layout",
            "",
            _("Switch between the comparison and your own layout."),
            lambda: self.feedback.attempt(toggleLayout),
        )
        tip = _("Write the reference, FBP and the student as new series of the source's study.")
        self._export = controls.button(
            "export", _("Export DICOM…"), tip, lambda: self.feedback.attempt(self._exportDicom)
        )
        form.addRow(controls.row(self._layout, self._export))
        self.feedback.addTo(form)

    def refresh(self, previewReport: dict[str, Any] | None, previewError: str) -> None:
        self._previewFeedback.say(previewError, isError=True)
        result = self._logic.result()
        self._layout.setText(
            _("Back to previous layout") if self._logic.views.isOpen else _("Show comparison")
        )
        self._layout.setEnabled(
            self._logic.views.isOpen or self._logic.parameters.node("input") is not None
        )
        self._export.setEnabled(result is not None)
        self._fade.setEnabled(not self._logic.parameters["errorMap"])
        report = previewReport or (result.report if result and not previewError else None)
        self._table.setVisible(report is not None)
        self._caption.setVisible(report is not None)
        if report is None:
            return
        slices = report["per_slice"]["slice"]
        text = (
            _("Slices {first} to {last}, {views} views:")
            if len(slices) > 1
            else _("Slice {first}, {views} views:")
        )
        text = _("Preview of slice {first}, {views} views:") if previewReport else text
        self._caption.setText(
            text.format(first=slices[0], last=slices[-1], views=report["settings"]["views"])
        )
        titles = [_("PSNR\n(dB)"), _("SSIM"), _("RMSE\n(HU)"), _("Soft tissue\nPSNR (dB)")]
        rows = [["", *titles]]
        for method in report["methods"]:
            cells = [column.text(report["metrics"][method]) for column in COLUMNS[: len(titles)]]
            rows.append([report["methods"][method]["title"], *cells])
        controls.fillTable(self._table, rows)

    def _exportDicom(self) -> None:
        result = self._logic.result()
        if result is None:
            raise GloReDiError(_("Press Apply first."))
        if folder := controls.askPath(
            self.widget, "folder", _("Choose a folder for the three series")
        ):
            overwrite = controls.mayReplace(Path(folder, REPORT))
            self._logic.exportDicom(result, folder, overwrite)
            text = _("Exported {name}, with FBP and the reference, to {folder}")
            self.feedback.say(text.format(name=result.gloredi.GetName(), folder=folder))

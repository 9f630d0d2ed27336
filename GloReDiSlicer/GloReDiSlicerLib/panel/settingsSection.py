"""The collapsed settings of the scan and of the worker."""

from collections.abc import Callable
from typing import Any

from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.settings import MAX_SLICES
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.form import Form
from GloReDiSlicerLib.panel.optionControls import addOptionRow
from GloReDiSlicerLib.panel.scanSection import MAIN_OPTIONS
from GloReDiSlicerLib.scene.parameters import PANEL_OPTIONS
from GloReDiSlicerLib.scene.volumeNodes import volumeOf


class SettingsSection:
    def __init__(self, context: Context, onWorkerChange: Callable[[], None]) -> None:
        self._logic, bound = context.logic, context.form
        self._onWorkerChange = onWorkerChange
        self.widget = controls.named(desktop.section(_("Scan settings")), "settingsSection", "")
        form = controls.form(self.widget)

        self._controls = {}
        for name, option in PANEL_OPTIONS.items():
            if name == "slices":
                self._addSlices(form, bound)
            elif name not in MAIN_OPTIONS:
                self._controls[name] = addOptionRow(form, bound, option)
        tip = _("Another Python for the worker, such as a conda environment with TomoPy")
        self._python = controls.PathEdit("workerPython", tip, "open", onChange=self._changePython)
        self._python.edit.setPlaceholderText(_("Slicer's own"))
        self._python.edit.setText(desktop.userSetting("WorkerPython"))
        form.addRow(_("Worker's Python:"), self._python.widget)

    def _addSlices(self, form: Any, bound: Form) -> None:
        self._allSlices = controls.checkBox(
            "allSlices", _("All"), _("Untick to run only a range of axial slices.")
        )
        self._range = [
            controls.spinBox("firstSlice", _("The first slice, counted from 0."), 0, MAX_SLICES),
            controls.spinBox("lastSlice", _("The last slice."), 0, MAX_SLICES),
        ]
        signals = [self._allSlices.toggled, *(box.valueChanged for box in self._range)]
        bound.onLoad(self._fitRange)
        bound.bind("slices", signals, self._readSlices, self._writeSlices)
        form.addRow(_("Slices:"), controls.row(self._allSlices, *self._range))

    def refresh(self) -> None:
        self._controls["source_mm"].setEnabled(self._logic.parameters["geometry"] == "fan")
        for box in self._range:
            box.setEnabled(not self._allSlices.isChecked())

    def _readSlices(self) -> list[int] | None:
        return (
            None
            if self._allSlices.isChecked()
            else sorted(box.property("value") for box in self._range)
        )

    def _writeSlices(self, slices: list[int] | None) -> None:
        self._allSlices.setChecked(slices is None)
        for box, value in zip(self._range, slices or (), strict=False):
            box.setValue(value)

    def _fitRange(self) -> None:
        slices = self._logic.parameters["slices"]
        try:
            last = volumeOf(self._logic.parameters.node("input")).slice_count - 1
        except GloReDiError:
            last = 0
        for box, end in zip(self._range, slices or (0, last), strict=True):
            if box.property("maximum") != max(last, end):
                box.setMaximum(max(last, end))
            if slices is None:
                box.setValue(end)

    def _changePython(self) -> None:
        if self._python.path != desktop.userSetting("WorkerPython"):
            self._logic.setWorkerPython(self._python.path)
            self._onWorkerChange()

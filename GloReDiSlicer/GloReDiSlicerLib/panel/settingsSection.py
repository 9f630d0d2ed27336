"""The collapsed settings of the scan and of the worker."""

from collections.abc import Callable
from typing import Any

from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.settings import MAX_SLICES
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.scene.volumeNodes import volumeOf


class SettingsSection:
    def __init__(self, context: Context, onWorkerChange: Callable[[], None]) -> None:
        self._logic, bound, _runner = context
        self._onWorkerChange = onWorkerChange
        self.widget = controls.named(desktop.section(_("Scan settings")), "settingsSection", "")
        form = controls.form(self.widget)

        def addChoice(
            title: str, name: str, tip: str, items: list[tuple[str, str]], **how: Any
        ) -> None:
            form.addRow(title, bound.choice(name, controls.choice(name, tip, items), **how))

        geometries = [
            (_("Parallel, 180°"), "parallel"),
            (_("Fan, 360°"), "fan"),
            (_("The paper's narrow fan, 360°"), "paper"),
        ]
        addChoice(_("Geometry:"), "geometry", _("The shape of the beam."), geometries)
        tip = _("From the fan's source to the centre.")
        self._source = bound.number(
            "source_mm", controls.spinBox("source_mm", tip, 1, 100_000, _(" mm"))
        )
        form.addRow(_("Source distance:"), self._source)
        doses = [
            (_("No noise"), "none"),
            *((f"{10**power:,}", repr(10.0**power)) for power in (7, 6, 5, 4)),
        ]
        addChoice(
            _("Photons per ray:"),
            "photons",
            _("Fewer photons give more noise."),
            doses,
            parse=lambda text: None if text == "none" else float(text),
            spell=lambda value: "none" if value is None else repr(float(value)),
        )
        form.addRow(
            _("Seed:"),
            bound.number(
                "seed",
                controls.spinBox("seed", _("The same seed gives the same noise."), 0, 2**31 - 1),
            ),
        )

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

        automatic = (_("Automatic"), "auto")
        addChoice(
            _("Device:"),
            "device",
            _("Automatic takes CUDA if it works."),
            [automatic, ("CPU", "cpu"), ("CUDA", "cuda")],
        )
        simulators = [automatic, ("TomoPy", "tomopy"), (_("Built-in"), "builtin")]
        addChoice(_("Simulator:"), "simulator", _("Both give the same numbers."), simulators)
        tip = _("Untick only for a volume in HU that is refused as something else.")
        form.addRow(
            "",
            bound.flag(
                "check_values",
                controls.checkBox("check_values", _("Check that values are HU"), tip),
            ),
        )
        tip = _("Another Python for the worker, such as a conda environment with TomoPy")
        self._python = controls.PathEdit("workerPython", tip, "open", onChange=self._changePython)
        self._python.edit.setPlaceholderText(_("Slicer's own"))
        self._python.edit.setText(desktop.userSetting("WorkerPython"))
        form.addRow(_("Worker's Python:"), self._python.widget)

    def refresh(self) -> None:
        self._source.setEnabled(self._logic.parameters["geometry"] == "fan")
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

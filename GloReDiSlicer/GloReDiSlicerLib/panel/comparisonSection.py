"""What is compared and how it is shown, and the figures of what is on screen."""

from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.errors import Cancelled
from gloredi.io.results import REPORT
from gloredi.report import FBP, REFERENCE, STUDENT
from gloredi.windows import PRESETS
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.figuresTable import FiguresTable
from GloReDiSlicerLib.panel.keys import FLICKER_KEY, PRESET_KEYS
from GloReDiSlicerLib.panel.runner import Feedback
from GloReDiSlicerLib.scene.errorMap import SMOOTHING_MM
from GloReDiSlicerLib.scene.layout import FEWEST_VIEWS, MOST_VIEWS
from GloReDiSlicerLib.scene.resultNodes import ResultNodes

_DRAGGED = "dragged"


def _windowTitle(name: str, low: float, high: float) -> str:
    return f"{name}  (W {high - low:.0f}, L {(low + high) / 2:.0f})"


class ComparisonSection:
    def __init__(self, context: Context) -> None:
        self._context, self._logic, self._views = context, context.logic, context.logic.views
        self._feedback = Feedback("comparison")
        self.widget = desktop.section(_("Comparison"), collapsed=False)
        form = controls.form(self.widget)
        self._addResultRows(form)
        self._addDisplayRows(form)
        self._figures = FiguresTable()
        form.addRow(self._figures.caption)
        form.addRow(self._figures.table)
        tip = _("Switch between the comparison and your own layout.")
        self._layout = self._button("layout", "", tip, self._toggleLayout)
        tip = _("Write the views as a picture, with titles and a scale bar and no patient's name.")
        self._save = self._button("saveViews", _("Save what I see…"), tip, self._saveViews)
        tip = _("Write the result on screen and its reference as new series of the source's study.")
        self._export = self._button("export", _("Export DICOM…"), tip, self._exportDicom)
        form.addRow(controls.row(self._save, self._export))
        form.addRow(self._layout)
        self._feedback.addTo(form)

    def _button(self, name: str, text: str, tip: str, action: Any) -> Any:
        return controls.button(name, text, tip, lambda: self._feedback.attempt(action))

    def _addResultRows(self, form: Any) -> None:
        tip = _("This volume's results. Choosing one sets the panel to it, and shows it.")
        self._results = controls.choice("results", tip, [])
        self._listed: list[ResultNodes] = []
        self._results.activated.connect(lambda *_args: self._feedback.attempt(self._select))
        tip = _("Remove this result from the scene.")
        self._delete = self._button("deleteResult", _("Delete"), tip, self._deleteResult)
        form.addRow(_("Results:"), controls.row(self._results, self._delete, stretched=0))

        tip = _('How many images to compare. Each view\'s "Show" menu chooses its own.')
        count = controls.spinBox("viewCount", tip, FEWEST_VIEWS, MOST_VIEWS)
        self._count = count
        count.valueChanged.connect(lambda *_args: self._changeCount())
        tip = _("Plot the PSNR of each slice below the views, when they show a whole result.")
        plot = self._context.form.flag("plot", controls.checkBox("plot", _("Plot by slice"), tip))
        form.addRow(_("Images:"), controls.row(count, plot))

    def _addDisplayRows(self, form: Any) -> None:
        bound = self._context.form
        items = [
            (
                f"{PRESET_KEYS.get(key, ' ')}  "
                + _windowTitle(_(key.replace("-", " ").capitalize()), *window),
                key,
            )
            for key, window in PRESETS.items()
        ]
        tip = _("The window of all views. Its number is its key; {key} flickers to the reference.")
        self._window = controls.choice("window", tip.format(key=FLICKER_KEY), items)
        self._window.activated.connect(lambda *_args: self._chooseWindow())
        form.addRow(_("Window:"), self._window)

        self._fade = controls.named(
            qt.QSlider(qt.Qt.Horizontal), "fade", _("Fade the model's view into FBP.")
        )
        self._fade.setRange(0, 100)
        form.addRow(_("Fade to FBP:"), bound.number("fade", self._fade))

        tip = _(
            "Colour each image red where it is brighter than the reference, and blue where darker."
        )
        errorMap = bound.flag("errorMap", controls.checkBox("errorMap", _("Error map"), tip))
        tip = _("The error with the strongest colour. Automatic is a tenth of the window's width.")
        errorRange = controls.spinBox("errorRange", tip, 0, 5000, _(" HU"))
        errorRange.setPrefix("±")
        errorRange.setSingleStep(5)
        errorRange.setSpecialValueText(_("Automatic"))
        tip = _("Average over {0} mm, so that the reference's noise does not hide a faded lesion.")
        smooth = controls.checkBox("errorSmoothing", _("Smooth"), tip.format(SMOOTHING_MM))
        self._errorControls = (
            bound.number("errorRange", errorRange),
            bound.flag("errorSmoothing", smooth),
        )
        form.addRow(errorMap, controls.row(*self._errorControls, stretched=0))

    def refresh(self) -> None:
        views, parameters = self._views, self._logic.parameters
        self._layout.setText(_("Back to previous layout") if views.isOpen else _("Show comparison"))
        self._layout.setEnabled(views.isOpen or parameters.node("input") is not None)
        contents = views.contents or views.closedContents
        self._export.setEnabled(any(one.result for one in contents))
        self._save.setEnabled(bool(views.contents))
        self._fade.setEnabled(not parameters["errorMap"])
        for control in self._errorControls:
            control.setEnabled(parameters["errorMap"])
        if self._count.property("value") != len(views.choices):
            self._count.setValue(len(views.choices))
        self._figures.show(
            contents if views.contents or any(one.result for one in contents) else []
        )
        self._listResults([one.result for one in contents if one.result])
        self._showWindow()

    def _listResults(self, onScreen: list[ResultNodes]) -> None:
        self._listed = self._logic.results()
        items = [
            (one.title() + ("" if one.isCurrent else _(" (changed since)")), one.gloredi.GetID())
            for one in self._listed
        ]
        last = self._logic.parameters.node("result")
        shown = next((one for one in onScreen if one.gloredi is last), onScreen and onScreen[-1])
        if not shown:
            text = _("{0} to choose from").format(len(items)) if items else _("None yet")
            items.insert(0, (text, ""))
        controls.setItems(self._results, items, shown.gloredi.GetID() if shown else "")
        self._results.setEnabled(bool(self._listed))
        self._delete.setEnabled(bool(shown))

    def _showWindow(self) -> None:
        box, (low, high) = self._window, self._views.window
        preset = self._logic.parameters["window"]
        isDragged, row = (low, high) != PRESETS[preset], box.findData(_DRAGGED)
        if isDragged and row < 0:
            box.addItem("", _DRAGGED)
        elif row >= 0 and not isDragged:
            box.removeItem(row)
        box.setItemText(box.findData(_DRAGGED), _windowTitle(_("Custom"), low, high))
        box.setCurrentIndex(box.findData(_DRAGGED if isDragged else preset))

    def _chooseWindow(self) -> None:
        if (preset := controls.chosen(self._window)) != _DRAGGED:
            self._views.setWindow(preset)

    def _chosenResult(self) -> ResultNodes:
        chosen = controls.chosen(self._results)
        for result in self._listed:
            if result.gloredi.GetID() == chosen:
                return result
        raise Cancelled

    def _select(self) -> None:
        self._views.refreshSoon()  # after a refusal, the list goes back to what is on screen
        if controls.chosen(self._results):
            self._logic.select(self._chosenResult())

    def _deleteResult(self) -> None:
        result = self._chosenResult()
        if desktop.confirm(_("Delete {title}?").format(title=result.title())):
            self._logic.removeResult(result)

    def _changeCount(self) -> None:
        """Fewer views keep the model's. More get what is not on screen yet, the newest first."""
        count, choices = self._count.property("value"), self._views.choices
        if count == len(choices):
            return
        if choices == [REFERENCE, FBP, STUDENT] and count == 2:
            choices = [REFERENCE, STUDENT]
        elif choices == [REFERENCE, STUDENT]:
            choices = [REFERENCE, FBP, STUDENT]
        shown = [one.node for one in self._views.contents or self._views.closedContents]
        results = [one for one in reversed(self._listed) if one.isCurrent]
        nodes = [one.gloredi for one in results] + [
            n for one in results for n in one.images.values()
        ]
        unseen = [node for node in dict.fromkeys(nodes) if node not in shown]
        self._views.choose([*choices, *unseen, *[REFERENCE] * count][:count])
        self._views.open()

    def _toggleLayout(self) -> None:
        if self._views.isOpen:
            self._views.close()
        else:
            self._views.open()

    def _saveViews(self) -> None:
        if path := controls.askPath(self.widget, "save", _("Save what I see"), "*.png"):
            self._logic.saveViews(path, overwrite=True)  # the dialog has asked
            self._feedback.say(_("Saved {path}").format(path=path))

    def _exportDicom(self) -> None:
        result = self._context.resultOnScreen(self.widget)
        if folder := controls.askPath(self.widget, "folder", _("Choose a folder for the series")):
            overwrite = controls.mayReplace(Path(folder, REPORT))
            self._logic.exportDicom(result, folder, overwrite)
            text = _("Exported {name}, with FBP and the reference, to {folder}")
            self._feedback.say(text.format(name=result.title(), folder=folder))

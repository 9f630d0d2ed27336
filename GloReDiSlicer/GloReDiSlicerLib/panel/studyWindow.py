"""A window with a study's answer, picture and tables."""

from typing import Any

import qt
from slicer.i18n import tr as _

from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.logic import Study
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.runner import Feedback

_EDGES = 70
"""Pixels of the window's width that its margins and scroll bar take."""


class StudyWindow:
    """What does not fit the screen scrolls, as a picture that is shrunk to fit cannot be read."""

    def __init__(self) -> None:
        self.study: Study | None = None
        self.widget = qt.QDialog(desktop.mainWindow())
        self._summary = controls.label("studySummary")
        self._picture = controls.named(qt.QLabel(), "studyPicture", "")
        self._picture.setAlignment(qt.Qt.AlignCenter)
        self._tables = {"table": _table("studyTable"), "comparison": _table("studyComparison")}
        self._page = qt.QWidget()
        page = qt.QVBoxLayout(self._page)
        page.setContentsMargins(0, 0, 0, 0)
        for widget in (self._picture, *self._tables.values()):
            page.addWidget(widget)
        page.addStretch(1)
        self._scroll = qt.QScrollArea()
        self._scroll.setWidgetResizable(True)
        self._scroll.setWidget(self._page)
        self._feedback = Feedback("picture")
        self._save = controls.button(
            "savePicture",
            _("Save figure…"),
            _("Save the picture at full size."),
            lambda: self._feedback.attempt(self._savePicture),
        )
        close = controls.button("closeStudy", _("Close"), _("Close this window."), self.widget.hide)
        layout = qt.QVBoxLayout(self.widget)
        buttons = controls.row(self._save, close)
        for widget in (self._summary, self._scroll, self._feedback.message, buttons):
            layout.addWidget(widget)

    def show(self, study: Study) -> None:
        self.study = study
        self.widget.setWindowTitle(study.table.GetName())
        screen = qt.QGuiApplication.screens()[0].property("availableSize")
        widest, width, height = round(0.95 * screen.width()) - _EDGES, 1000, 160
        self._picture.setVisible(bool(study.picture))
        self._save.setVisible(bool(study.picture))
        if study.picture:
            pixmap = qt.QPixmap()
            pixmap.loadFromData(qt.QByteArray(study.picture))
            pixmap = pixmap.scaledToWidth(min(pixmap.width(), widest), qt.Qt.SmoothTransformation)
            self._picture.setPixmap(pixmap)
            width, height = max(width, pixmap.width()), height + pixmap.height()
        for key, table in self._tables.items():
            table.setVisible(key in study.record)
            if key in study.record:
                controls.fillTable(table, study.record[key])
                height += table.property("maximumHeight")
        self._feedback.say("")
        self._summary.say(study.record.get("summary", ""))
        self._scroll.verticalScrollBar().setValue(0)
        self.widget.resize(min(width, widest) + _EDGES, min(height, round(0.9 * screen.height())))
        self.widget.show()

    def _savePicture(self) -> None:
        path = controls.askPath(self.widget, "save", _("Save figure"), "*.png")
        if path and self.study is not None:
            self.study.savePicture(path, overwrite=True)  # the dialog has asked


def _table(name: str) -> Any:
    table = controls.named(qt.QTableWidget(), name, _("The scene holds these figures too."))
    table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    return table

"""A window with a study's picture and table."""

import qt
from slicer.i18n import tr as _

from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.logic import Study
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.runner import Feedback


class StudyWindow:
    def __init__(self) -> None:
        self._study: Study | None = None
        self.widget = qt.QDialog(desktop.mainWindow())
        self._picture = controls.named(qt.QLabel(), "studyPicture", "")
        self._picture.setAlignment(qt.Qt.AlignCenter)
        self._table = controls.named(
            qt.QTableWidget(), "studyTable", _("The scene holds this table too.")
        )
        self._table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self._table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self._feedback = Feedback("picture")
        self._save = controls.button(
            "savePicture",
            _("Save figure…"),
            _("Save the picture at full size."),
            lambda: self._feedback.attempt(self._savePicture),
        )
        close = controls.button("closeStudy", _("Close"), _("Close this window."), self.widget.hide)
        layout = qt.QVBoxLayout(self.widget)
        for widget in (
            self._picture,
            self._table,
            self._feedback.message,
            controls.row(self._save, close),
        ):
            layout.addWidget(widget)

    def show(self, study: Study) -> None:
        self._study = study
        self.widget.setWindowTitle(study.table.GetName())
        screen = qt.QGuiApplication.screens()[0].property("availableSize")
        self._picture.setVisible(bool(study.picture))
        self._save.setVisible(bool(study.picture))
        if study.picture:
            pixmap = qt.QPixmap()
            pixmap.loadFromData(qt.QByteArray(study.picture))
            room = (
                min(pixmap.width(), round(0.9 * screen.width())),
                min(pixmap.height(), round(0.6 * screen.height())),
            )
            self._picture.setPixmap(
                pixmap.scaled(*room, qt.Qt.KeepAspectRatio, qt.Qt.SmoothTransformation)
            )
        controls.fillTable(
            self._table,
            study.record["table"],
            round((0.25 if study.picture else 0.7) * screen.height()),
        )
        self._table.setMinimumWidth(min(800, round(0.9 * screen.width())))
        self._feedback.say("")
        self.widget.adjustSize()
        self.widget.show()

    def _savePicture(self) -> None:
        path = controls.askPath(self.widget, "save", _("Save figure"), "*.png")
        if path and self._study is not None:
            self._study.savePicture(path, overwrite=True)  # the dialog has asked

"""Qt widgets, made in the ways that PythonQt and PySide6 share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.errors import Cancelled, GloReDiError
from GloReDiSlicerLib import desktop


def named(widget: Any, name: str, tip: str) -> Any:
    widget.setObjectName(name)
    widget.setToolTip(tip)
    return widget


class Label(qt.QLabel):
    """Wrapped text that gets its height. Slicer's sections do not pass a label's need for height
    on to the panel, and would squeeze it or its neighbours."""

    def say(self, text: str) -> None:
        """Without text it is hidden."""
        self.setText(text)
        self.setVisible(bool(text))
        self._fitHeight()

    def resizeEvent(self, _event: Any) -> None:
        self._fitHeight()

    def _fitHeight(self) -> None:
        if self.property("text"):
            self.setMinimumHeight(0)  # which `heightForWidth` never goes below
            self.setFixedHeight(self.heightForWidth(self.property("width")))


def label(name: str = "", text: str = "") -> Any:
    """Plain text only, since it may quote a volume's name or a path. It never widens the panel."""
    widget = Label()
    widget.setObjectName(name)
    widget.setTextFormat(qt.Qt.PlainText)
    widget.setWordWrap(True)
    widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
    widget.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    widget.setText(text)
    return widget


def button(name: str, text: str, tip: str, action: Callable[[], Any]) -> Any:
    widget = named(qt.QPushButton(text), name, tip)
    widget.clicked.connect(lambda *_args: action())
    return widget


def checkBox(name: str, text: str, tip: str) -> Any:
    return named(qt.QCheckBox(text), name, tip)


def spinBox(name: str, tip: str, low: int, high: int, suffix: str = "") -> Any:
    widget = named(qt.QSpinBox(), name, tip)
    widget.setRange(low, high)
    widget.setSuffix(suffix)
    widget.setKeyboardTracking(False)
    widget.setMinimumWidth(50)  # or it would ask for room for its largest value
    return widget


def choice(name: str, tip: str, items: Iterable[tuple[str, str]]) -> Any:
    """`items` are pairs of a title and a value."""
    widget = named(qt.QComboBox(), name, tip)
    widget.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
    for title, value in items:
        widget.addItem(title, value)
    return widget


def chosen(comboBox: Any) -> str:
    return comboBox.itemData(comboBox.property("currentIndex"))


def setItems(comboBox: Any, items: list[tuple[str, str]], value: str) -> None:
    """An unchanged list is left alone, since it may be open."""
    rows = range(comboBox.property("count"))
    if items != [(comboBox.itemText(number), comboBox.itemData(number)) for number in rows]:
        comboBox.clear()
        for title, data in items:
            comboBox.addItem(title, data)
    comboBox.setCurrentIndex(comboBox.findData(value))


def row(*widgets: Any, stretched: int | None = None) -> Any:
    holder = qt.QWidget()
    layout = qt.QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for number, widget in enumerate(widgets):
        layout.addWidget(widget, int(stretched in (None, number)))
    return holder


def form(parent: Any) -> Any:
    layout = qt.QFormLayout(parent)
    layout.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    return layout


def askPath(parent: Any, kind: str, title: str, pattern: str = "") -> str:
    """`kind` is folder, open or save. Returns "" if the user cancels."""
    dialog = qt.QFileDialog(parent, title)
    modes = {
        "folder": qt.QFileDialog.Directory,
        "open": qt.QFileDialog.ExistingFile,
        "save": qt.QFileDialog.AnyFile,
    }
    dialog.setFileMode(modes[kind])
    if pattern:
        dialog.setNameFilter(pattern)
    if kind == "save":
        dialog.setAcceptMode(qt.QFileDialog.AcceptSave)
        dialog.setDefaultSuffix(pattern.rpartition(".")[2])
    path = dialog.selectedFiles()[0] if dialog.exec() else ""
    dialog.deleteLater()
    return path


def askChoice(parent: Any, question: str, titles: list[str]) -> int:
    """The number of the title that the user picks; raises `Cancelled` if none."""
    dialog = qt.QInputDialog(parent)
    dialog.setWindowTitle(_("GloReDi"))
    dialog.setLabelText(question)
    dialog.setComboBoxItems(titles)
    title = dialog.textValue() if dialog.exec() else None
    dialog.deleteLater()
    if title is None:
        raise Cancelled
    return titles.index(title)


def mayReplace(*paths: Path) -> bool:
    """False if none exists, True if the user agrees; raises `Cancelled` if not."""
    existing = next((path for path in paths if path.is_file()), None)
    if existing and not desktop.confirm(
        _("Replace the earlier result in {path}?").format(path=existing)
    ):
        raise Cancelled
    return existing is not None


class PathEdit:
    """A line for a path, with a button to browse for one."""

    def __init__(
        self,
        name: str,
        tip: str,
        kind: str,
        pattern: str = "",
        onChange: Callable[[], None] = lambda: None,
    ) -> None:
        self.edit = named(qt.QLineEdit(), name, tip)
        self.edit.editingFinished.connect(lambda *_args: onChange())

        def browse() -> None:
            if path := askPath(self.edit, kind, tip, pattern):
                self.edit.setText(path)
                onChange()

        self.widget = row(
            self.edit, button(f"{name}Browse", _("Browse…"), tip, browse), stretched=0
        )

    @property
    def path(self) -> str:
        """Without the quotes that Windows' "Copy as path" adds."""
        return self.edit.property("text").strip().strip('"')


def viewCounts(lineEdit: Any) -> list[int]:
    text = lineEdit.property("text")
    try:
        return [int(word) for word in text.replace(",", " ").replace(";", " ").split()]
    except ValueError:
        message = _("View counts are whole numbers, such as 18 36 72, not {text}.")
        raise GloReDiError(message.format(text=text)) from None


def fillTable(table: Any, rows: list[list[Any]], highest: int = 1000) -> None:
    """The first row and the first column are headers. The table is no higher than its rows."""
    table.setRowCount(len(rows) - 1)
    table.setColumnCount(len(rows[0]) - 1)
    table.setHorizontalHeaderLabels([str(cell) for cell in rows[0][1:]])
    table.setVerticalHeaderLabels([str(cells[0]) for cells in rows[1:]])
    for number, cells in enumerate(rows[1:]):
        for column, cell in enumerate(cells[1:]):
            item = qt.QTableWidgetItem(str(cell))
            item.setTextAlignment(qt.Qt.AlignCenter)
            table.setItem(number, column, item)
    table.resizeRowsToContents()
    header = table.horizontalHeader().property("sizeHint").height()
    table.setFixedHeight(min(header + table.verticalHeader().length() + 4, highest))

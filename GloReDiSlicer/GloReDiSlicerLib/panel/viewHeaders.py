"""Above each view: what it shows, its figures, and a menu of what else it can show."""

from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.report import FBP, REFERENCE, STUDENT
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.logic import Logic
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.scene import errorMap, layout
from GloReDiSlicerLib.scene.contents import Content

_MARGIN = 4


def _text(name: str, style: str = "") -> Any:
    """It never asks for width, since a view that is wider than the others magnifies more."""
    label = qt.QLabel()
    label.setObjectName(name)
    label.setTextFormat(qt.Qt.PlainText)
    label.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
    label.setStyleSheet(style)
    return label


def _gradient() -> str:
    colours = errorMap.colours(5)
    stops = [
        f"stop:{number / (len(colours) - 1):.3f} rgb({red:.0f},{green:.0f},{blue:.0f})"
        for number, (red, green, blue) in enumerate(255 * colours)
    ]
    return f"background: qlineargradient(x1:0, y1:0, x2:1, y2:0, {', '.join(stops)})"


class _Header:
    def __init__(self, logic: Logic, view: int, sliceWidget: Any) -> None:
        self._logic, self._view, self.sliceWidget = logic, view, sliceWidget
        number = view + 1
        self.title = _text(f"viewTitle{number}", "font-weight: bold")
        self.title.setWordWrap(True)
        self._details = _text(f"viewDetails{number}")
        button = controls.named(
            qt.QToolButton(), f"viewChooser{number}", _("Choose what this view shows.")
        )
        button.setText(_("Show"))
        button.setPopupMode(qt.QToolButton.InstantPopup)
        self._menu = controls.named(qt.QMenu(button), f"viewMenu{number}", "")
        self._menu.aboutToShow.connect(lambda *_args: self._fillMenu())
        button.setMenu(self._menu)
        self._ends = [
            controls.named(qt.QLabel(), f"view{end}{number}", "") for end in ("Low", "High")
        ]
        self._colours = _text("", _gradient())
        self._legend = controls.row(self._ends[0], self._colours, self._ends[1], stretched=1)

        self.widget = qt.QWidget()
        self.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        grid = qt.QGridLayout(self.widget)
        grid.setContentsMargins(_MARGIN, 2, _MARGIN, 2)
        grid.setSpacing(1)
        grid.addWidget(self.title, 0, 0)
        grid.addWidget(button, 0, 1)
        grid.addWidget(self._details, 1, 0, 1, 2)
        grid.addWidget(self._legend, 2, 0, 1, 2)
        grid.setColumnStretch(0, 1)
        sliceWidget.layout().insertWidget(1, self.widget)
        self.widget.show()
        sliceWidget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)

        self._note = _text(f"viewNote{number}")
        self._note.setParent(sliceWidget.sliceView())
        self._note.setWordWrap(True)
        self._note.setAlignment(qt.Qt.AlignCenter)
        self._note.setAttribute(qt.Qt.WA_TransparentForMouseEvents)

    def show(self, content: Content, scale: errorMap.ErrorScale | None) -> None:
        self.title.setText(content.title)
        self._details.setText(content.details)
        self._details.setToolTip(content.details)
        # Every view has the legend's line or none has, so that they keep one height.
        self._legend.setVisible(scale is not None)
        hasMap = scale is not None and content.image != REFERENCE and not content.note
        self._colours.setVisible(hasMap)
        for label, text in zip(self._ends, scale.ends if scale else ("", ""), strict=True):
            label.setText(text if hasMap else " ")
        self._legend.setToolTip(scale.meaning if scale and hasMap else "")
        # Slicer's slider spans only the view's lowest volume.
        isWhole = content.node is not None and not (
            content.result and content.result.settings["slices"]
        )
        desktop.showSliceSlider(self.sliceWidget, isWhole)
        view = self.sliceWidget.sliceView()
        self._note.setText(content.note)
        colour = "#ff9a70" if content.isRefusal else "#d0d0d0"
        self._note.setStyleSheet(f"color: {colour}; background: transparent; padding: 12px")
        self._note.setGeometry(0, 0, view.property("width"), view.property("height"))
        self._note.setVisible(bool(content.note))

    def remove(self) -> None:
        for widget in (self.widget, self._note):
            widget.hide()
            widget.deleteLater()

    def _fillMenu(self) -> None:
        self._menu.clear()
        following = [
            (_("Reference"), REFERENCE),
            (_("FBP, as the panel is set"), FBP),
            (_("The model, as the panel is set"), STUDENT),
        ]
        results = [
            [(result.title(key), node) for key, node in result.images.items() if result.holds(key)]
            for result in self._logic.results()
        ]
        current = self._logic.views.choices[self._view]
        for group in (following, *results):
            for title, choice in group:
                action = qt.QAction(title.replace("&", "&&"), self._menu)
                action.setCheckable(True)
                action.setChecked(choice == current)
                action.triggered.connect(partial(self._choose, choice))
                self._menu.addAction(action)
            self._menu.addSeparator()

    def _choose(self, choice: Any, *_args: Any) -> None:
        choices = self._logic.views.choices
        choices[self._view] = choice
        self._logic.views.choose(choices)


class ViewHeaders:
    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self._headers: dict[int, _Header] = {}

    def refresh(self) -> None:
        views, shown = self._logic.views, []
        nothing = Content(_("Nothing"), REFERENCE, note=_("Choose a CT volume."))
        for view, node in enumerate(layout.viewNodes("vtkMRMLSliceNode")):
            if (widget := desktop.sliceWidget(node)) is None:
                continue
            # Slicer destroys a view's widget with its node, and ours with that.
            if view not in self._headers or not desktop.isAlive(self._headers[view].widget):
                self._headers[view] = _Header(self._logic, view, widget)
            content = views.contents[view] if view < len(views.contents) else nothing
            self._headers[view].show(content, views.errorScale)
            shown.append(self._headers[view].title)
        for title in shown:
            title.setMinimumHeight(0)
        height = max((one.heightForWidth(one.property("width")) for one in shown), default=0)
        for title in shown:
            title.setFixedHeight(height)

    def underPointer(self) -> int | None:
        """The number of that view, unless it is one for the reference."""
        for view, choice in enumerate(self._logic.views.choices):
            header = self._headers.get(view)
            if header and choice != REFERENCE and header.sliceWidget.underMouse():
                return view
        return None

    def cleanup(self) -> None:
        while self._headers:
            header = self._headers.popitem()[1]
            if desktop.isAlive(header.widget):
                header.remove()

"""Keeping widgets and the scene's parameter node in step."""

from collections.abc import Callable
from functools import partial
from typing import Any

import slicer

from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.panel.controls import chosen, named
from GloReDiSlicerLib.scene.observers import Observers
from GloReDiSlicerLib.scene.parameters import Parameters


class Form:
    """`onEdit` gets the name of each parameter that the user changes."""

    def __init__(self, parameters: Parameters, onEdit: Callable[[str], None]) -> None:
        self._parameters, self._onEdit = parameters, onEdit
        self._loaders: list[Callable[[], None]] = []
        self.isPaused = True
        """While widgets are built or loaded, or a scene is swapped, their changes are not edits."""
        # When its node is removed, a selector moves on to the next and reports that as a choice.
        scene, self._observers, self._removals = slicer.mrmlScene, Observers(), 0
        self._observers.add(scene, scene.NodeAboutToBeRemovedEvent, partial(self._count, 1), 1000)
        self._observers.add(scene, scene.NodeRemovedEvent, partial(self._count, -1), -1000)

    def _count(self, change: int) -> None:
        self._removals += change

    def cleanup(self) -> None:
        self._observers.clear()

    def load(self) -> None:
        self.isPaused = True
        try:
            for loader in self._loaders:
                loader()
        finally:
            self.isPaused = False

    def onLoad(self, loader: Callable[[], None]) -> None:
        self._loaders.append(loader)

    def bind(
        self, name: str, signals: list[Any], read: Callable[[], Any], write: Callable[[Any], None]
    ) -> None:
        def edited(*_args: Any) -> None:
            if not self.isPaused and read() != self._parameters[name]:
                self._parameters[name] = read()
                self._onEdit(name)

        def load() -> None:
            if read() != self._parameters[name]:  # or a refresh would undo what is being typed
                write(self._parameters[name])

        for signal in signals:
            signal.connect(edited)
        self.onLoad(load)

    def number(self, name: str, widget: Any) -> Any:
        self.bind(
            name,
            [widget.valueChanged],
            lambda: widget.property("value"),
            lambda value: widget.setValue(round(value)),
        )
        return widget

    def flag(self, name: str, widget: Any) -> Any:
        self.bind(name, [widget.toggled], widget.isChecked, widget.setChecked)
        return widget

    def text(self, name: str, widget: Any) -> Any:
        self.bind(name, [widget.textChanged], lambda: widget.property("text"), widget.setText)
        return widget

    def typed(
        self, name: str, widget: Any, parse: Callable[[str], Any], spell: Callable[[Any], str]
    ) -> Any:
        """A line whose text counts once the user has finished it."""

        def write(value: Any) -> None:
            if not widget.isModified():
                widget.setText(spell(value))

        widget.editingFinished.connect(lambda *_args: widget.setModified(False))
        self.bind(name, [widget.editingFinished], lambda: parse(widget.property("text")), write)
        widget.setText(spell(self._parameters[name]))
        return widget

    def choice(
        self,
        name: str,
        widget: Any,
        title: Callable[[str], str] = str,
        parse: Callable[[str], Any] = str,
        spell: Callable[[Any], str] = str,
    ) -> Any:
        """A value that the list lacks, as one from a script, is added under its `title`."""

        def write(value: Any) -> None:
            if widget.findData(spell(value)) < 0:
                widget.addItem(title(spell(value)), spell(value))
            widget.setCurrentIndex(widget.findData(spell(value)))

        self.bind(name, [widget.currentIndexChanged], lambda: parse(chosen(widget)), write)
        return widget

    def node(
        self, role: str, nodeTypes: list[str], tip: str, hidden: Callable[[], list[Any]] = list
    ) -> Any:
        """`hidden` gives nodes that are not to be offered."""

        def edited() -> None:
            isChoice = not self.isPaused and not self._removals
            if isChoice and selector.currentNode() is not self._parameters.node(role):
                self._parameters.setNode(role, selector.currentNode())
                self._onEdit(role)

        def load() -> None:
            node, self._removals = self._parameters.node(role), 0
            desktop.hideNodes(selector, [one for one in hidden() if one is not node])
            selector.setCurrentNode(node)

        selector = named(desktop.nodeSelector(nodeTypes, edited), role, tip)
        self.onLoad(load)
        return selector

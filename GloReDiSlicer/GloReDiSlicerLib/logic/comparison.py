"""The scene's results, and putting them on screen."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.options import Whole
from gloredi.report import REFERENCE, STUDENT
from gloredi.runtime.files import atomic_file, refuse_existing
from GloReDiSlicerLib.logic.base import BaseLogic, absolutePath
from GloReDiSlicerLib.scene.contents import FOLLOWING
from GloReDiSlicerLib.scene.layout import MOST_VIEWS
from GloReDiSlicerLib.scene.parameters import IMAGE_OPTIONS
from GloReDiSlicerLib.scene.resultEditing import removeResult
from GloReDiSlicerLib.scene.resultNodes import ResultNodes, resultHolding, resultsOf


class ComparisonLogic(BaseLogic):
    def result(self, studentNode: Any = None) -> ResultNodes | None:
        """A student volume's result. By default the last shown, if it is of the panel's input."""
        if studentNode is not None:
            return ResultNodes.of(studentNode)
        self.views.refresh()
        result = ResultNodes.of(self.parameters.node("result"))
        fits = result and result.input is self.parameters.node("input") and result.isCurrent
        return result if fits else None

    def results(self, volumeNode: Any = None) -> list[ResultNodes]:
        """All of that volume, or of the panel's input, the oldest first."""
        return resultsOf(volumeNode or self.parameters.node("input"))

    def removeResult(self, result: ResultNodes) -> None:
        removeResult(result)

    def show(
        self,
        result: ResultNodes,
        window: str | tuple[float, float] | None = None,
        errorMap: bool | None = None,
        fade: int | None = None,
    ) -> None:
        """The reference and each of a result's methods. `fade` lays 0 to 100% of FBP over the
        student."""
        further = [node for key, node in result.images.items() if key not in FOLLOWING and node]
        self.select(result, [*FOLLOWING, *further][:MOST_VIEWS])
        if fade is not None:
            self.parameters["fade"] = Whole(0, 100).check("fade", round(fade))
        self._adjust(window, errorMap)

    def select(self, result: ResultNodes, choices: list[Any] | None = None) -> None:
        """Set the panel to a result, so that the views which follow the panel show it."""
        result.volumes()  # refuses one that no longer fits its input
        self.views.refresh()  # or a volume that was added just before would take the views
        self.parameters.setInput(result.input)
        self.parameters.setNode("result", result.gloredi)
        settings = result.settings
        for name in (*IMAGE_OPTIONS, "slices", "check_values"):
            self.parameters[name] = settings[name]
        choices = choices or self.views.choices
        self.views.choose(choices if STUDENT in choices else [*choices[:-1], STUDENT])
        self.views.open()
        if self.views.sliceIndex(result.input) not in result.span:
            self.views.goToSlice(result.span[len(result.span) // 2])

    def compare(
        self,
        *images: Any,
        window: str | tuple[float, float] | None = None,
        errorMap: bool | None = None,
    ) -> None:
        """Two to six linked views. Each image is a result, which stands for its student, any
        volume node of a result, or the input or "reference"."""
        choices = [one.gloredi if isinstance(one, ResultNodes) else one for one in images]
        results = [resultHolding(one) for one in choices]
        sources = {result.input for result in results if result is not None}
        if len(sources) != 1:
            raise GloReDiError(_("Compare results of one volume, and at least one of them."))
        (source,) = sources
        for view, (choice, result) in enumerate(zip(choices, results, strict=True)):
            if choice is source or (isinstance(choice, str) and choice == REFERENCE):
                choices[view] = REFERENCE
            elif result is None:
                message = _('Image {0} is not a result, a volume of one, or "reference".')
                raise GloReDiError(message.format(view + 1))
        self.views.choose(choices)
        self.parameters.setInput(source)
        self.views.open()
        self._adjust(window, errorMap)

    def saveViews(self, path: str | Path, overwrite: bool = False) -> None:
        """The comparison as a PNG file, with titles and a scale bar, and no patient identifier."""
        from GloReDiSlicerLib.scene.figure import drawFigure

        target = Path(absolutePath(path))
        if target.suffix.lower() != ".png":
            raise GloReDiError(_("The figure is a PNG file. End its name with .png."))
        refuse_existing(target, overwrite)
        self.views.refresh()
        picture = drawFigure(self.views.contents, self.views.window, self.views.errorScale)
        with atomic_file(target) as partial:
            partial.write_bytes(picture)

    def _adjust(self, window: str | tuple[float, float] | None, errorMap: bool | None) -> None:
        if errorMap is not None:
            self.parameters["errorMap"] = bool(errorMap)
        if window is not None:
            self.views.setWindow(window)
        self.views.refresh()

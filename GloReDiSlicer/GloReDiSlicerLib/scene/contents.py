"""What each view is to show, with the words and figures that are true of it. Changes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.report import COLUMNS, FBP, REFERENCE, STUDENT, Figures, Report, method_titles
from gloredi.settings import Settings
from gloredi.volume import Volume
from GloReDiSlicerLib.scene.modelFiles import isMissing
from GloReDiSlicerLib.scene.parameters import OF_THE_INPUT, Parameters, declareParameters
from GloReDiSlicerLib.scene.resultNodes import ResultNodes, resultsOf
from GloReDiSlicerLib.scene.titles import scanTitle

FOLLOWING = (REFERENCE, FBP, STUDENT)
"""A view with one of these choices follows the panel's settings."""
PINNED = "pinned"
"""This one keeps a volume of some result, which the parameter node refers to."""

declareParameters(viewChoices=list(FOLLOWING), preview=True)


def pinnedRole(view: int) -> str:
    return f"view{view}"


class PreviewSlice(NamedTuple):
    images: dict[str, Volume]
    report: Report
    isApproximate: bool


class PreviewSource(Protocol):
    def request(self, source: Any, options: dict[str, Any], index: int) -> PreviewSlice | str:
        """The slice, or why it is not there yet. Raises the refusal of these settings."""

    def rest(self) -> None:
        """No view wants a preview."""


@dataclass(frozen=True)
class Content:
    title: str
    image: str
    """Its key in a report."""
    node: Any = None
    """A volume of the scene. A view with neither this nor `preview` is blank."""
    result: ResultNodes | None = None
    preview: PreviewSlice | None = None
    index: int | None = None
    """The input's slice on screen; None if the views cut across its slices."""
    note: str = ""
    """Why the view is blank."""
    isRefusal: bool = False
    faded: "Content | None" = None
    """What is blended over it."""

    @property
    def report(self) -> Report | None:
        made = self.preview or self.result
        return made.report if made and self.image != REFERENCE else None

    @property
    def figures(self) -> Figures | None:
        """Of the preview's slice, or the means of a whole result."""
        return self.report["metrics"][self.image] if self.report else None

    @property
    def scope(self) -> str:
        """What `figures` describe."""
        if self.preview is not None:
            rough = self.preview.isApproximate
            text = _("Approximate preview of slice {0}") if rough else _("Preview of slice {0}")
            return text.format(self.index)
        span = self.result.span if self.result else range(1)
        text = _("Slices {0} to {1}") if len(span) > 1 else _("Slice {0}")
        empty = len(self.result.report["empty_slices"]) if self.result else 0
        text += _(" less {2} empty") if 0 < empty < len(span) else ""
        return text.format(span[0], span[-1], empty)

    @property
    def details(self) -> str:
        """The line below the title: the slice on screen, and its own figures."""
        place = "" if self.index is None else _("Slice {0}").format(self.index)
        if self.note or self.faded or self.report is None or self.figures is None:
            return place
        at = self.index - self.result.span.start if self.result and self.index is not None else None
        isEmpty = self.report["per_slice"]["slice"][at or 0] in self.report["empty_slices"]
        if isEmpty and self.index is not None:
            return _("{0}, which is empty").format(place)
        if at is not None:
            figures = self.report["per_slice"][self.image]
            values = [column.of(figures)[at] for column in COLUMNS[:2]]
        else:
            place, values = self.scope, [column.of(self.figures) for column in COLUMNS[:2]]
        return _("{0}: {1:.2f} dB, SSIM {2:.3f}").format(place, *values)


class Contents:
    """The answers for one moment of the scene."""

    def __init__(
        self,
        parameters: Parameters,
        index: int | None,
        preview: PreviewSource | None,
        keepsLast: bool,
    ) -> None:
        """With `keepsLast`, the result last shown stays where none has the panel's settings."""
        self._parameters, self._index = parameters, index
        self._preview, self._keepsLast = preview, keepsLast
        self._source, self._options = parameters.node("input"), parameters.options()
        self._results = resultsOf(self._source)
        self.followed = self._followedResult()
        self.usesPreview = False

    def _followedResult(self) -> ResultNodes | None:
        last = ResultNodes.of(self._parameters.node("result"))
        # The panel cannot ask for a resampled result, so only `show` puts one on screen.
        others = [one for one in reversed(self._results) if one.reference is one.input]
        candidates = [last, *others] if last in self._results else others
        alike = [one for one in candidates if one and one.wasMadeWith(self._options)]
        whole = [one for one in alike if one.isCurrent]
        for result in whole:
            if self._index is None or self._index in result.span:
                return result
        if not self._keepsLast:
            return None
        fallback = [last] if last and last in self._results and last.isCurrent else []
        return next(iter(whole + fallback), None)

    def ofViews(self, flickered: Collection[int] = (), fade: float = 0) -> list[Content]:
        """The `flickered` views have the reference, and `fade` of FBP lies over the student."""
        contents, choices = [], self._parameters["viewChoices"]
        usual = FOLLOWING if len(choices) > 2 else (REFERENCE, STUDENT)
        for view, choice in enumerate(choices):
            content = self._pinned(view) if choice == PINNED else self._following(choice)
            if content is None and view < len(usual):
                content = self._following(usual[view])
            elif content is None:
                content = Content(_("Nothing"), STUDENT, note=_('Choose an image under "Show".'))
            if view in flickered:
                content = replace(self._following(REFERENCE), result=content.result)
            elif fade and choice == STUDENT and not content.note:
                title = _("{0}, under {1:.0%} of FBP").format(content.title, fade)
                content = replace(content, title=title, faded=self._following(FBP))
            contents.append(content)
        return contents

    def _following(self, image: str) -> Content:
        result = self.followed
        if image == REFERENCE:
            choices = set(self._parameters["viewChoices"])
            if result and result.reference is not self._source and choices & {FBP, STUDENT}:
                content = self._stored(result, STUDENT)
                title, node = _("Reference, resampled"), content.node and result.reference
                return replace(content, title=title, image=image, node=node, result=None)
            return Content(_("Reference"), image, self._source, index=self._index)
        return self._stored(result, image) if result else self._previewed(image)

    def _pinned(self, view: int) -> Content | None:
        """None if its volume is deleted, or is a result of another input."""
        node = self._parameters.node(pinnedRole(view))
        for result in self._results:
            for image, candidate in result.images.items():
                if node is not None and candidate is node:
                    return self._stored(result, image)
        return None

    def _stored(self, result: ResultNodes, image: str) -> Content:
        content = Content(result.title(image), image, index=self._index)
        if not result.holds(image):
            note = _("This volume or its input has been changed. Press Apply to run it again.")
            return replace(content, note=note)
        if self._index is not None and self._index not in result.span:
            note = _("This result holds only slices {0} to {1}.")
            return replace(
                content, result=result, note=note.format(result.span[0], result.span[-1])
            )
        return replace(content, result=result, node=result.images[image])

    def _previewed(self, image: str) -> Content:
        content = Content(_("FBP") if image == FBP else _("Student"), image, index=self._index)
        try:
            options: dict[str, Any] = self._options | dict.fromkeys(OF_THE_INPUT)
            method = method_titles(Settings.stored(options))[image]
            content = replace(content, title=f"{method}, {scanTitle(options)}")
            if isMissing(options["model"]):
                message = _(
                    'The model\'s file is not here. Press "Model file…", and choose {name}.'
                )
                raise GloReDiError(message.format(name=Path(options["model"]).name))
            if self._preview is None:
                return replace(content, note=_("Press Apply to scan with these settings."))
            if self._index is None:
                note = _("A preview is one axial slice. Press Apply to see other planes.")
                return replace(content, note=note)
            self.usesPreview = True
            answer = self._preview.request(self._source, options, self._index)
        except GloReDiError as error:
            return replace(content, note=str(error), isRefusal=True)
        if isinstance(answer, str):
            return replace(content, note=answer)
        return replace(content, preview=answer)

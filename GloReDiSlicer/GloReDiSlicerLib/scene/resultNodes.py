"""A run's result in the scene. All of it hangs on the student's node, and is saved with that."""

import json
import zlib
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.report import (
    COLUMNS,
    FBP,
    REFERENCE,
    STUDENT,
    Figures,
    Report,
    Result,
    metrics_table,
    stored_report,
)
from gloredi.settings import Settings
from gloredi.volume import Volume
from GloReDiSlicerLib.scene.hierarchy import fileInFolder, removeWithFolder
from GloReDiSlicerLib.scene.modelFiles import checksumOf, forScene, fromScene
from GloReDiSlicerLib.scene.tableNodes import addChart, addTable
from GloReDiSlicerLib.scene.titles import scanTitle
from GloReDiSlicerLib.scene.volumeNodes import addVolume, contentStamp, volumeOf

METHODS = (FBP, STUDENT)
REPORT = "GloReDi.Report"
OURS = "GloReDi.Settings"
"""Every volume that a run adds records its settings in this attribute."""
_CHECKSUM, _NUMBER, _INPUT = "GloReDi.Checksum", "GloReDi.Number", "GloReDi.Input"
_ROLES = ("input", "reference", "table", "sliceTable", "chart")


@dataclass(frozen=True)
class ResultNodes:
    """A node that the user has since deleted is None."""

    gloredi: Any
    images: dict[str, Any] = field(compare=False)
    """Each method's volume node, by its key in the report."""
    reference: Any = field(compare=False)
    """The input itself, unless `size` resampled it."""
    input: Any = field(compare=False)
    table: Any = field(compare=False)
    sliceTable: Any = field(compare=False)
    chart: Any = field(compare=False)
    report: Report = field(compare=False, repr=False)

    @classmethod
    def of(cls, student: Any) -> "ResultNodes | None":
        """The result whose student volume this is."""
        text = student.GetAttribute(REPORT) if student is not None else None
        if not text or (report := _report(text)) is None:
            return None
        nodes = {role: student.GetNodeReference(f"GloReDi.{role}") for role in _ROLES}
        images = {
            key: student if key == STUDENT else student.GetNodeReference(_imageRole(key))
            for key in report["methods"]
        }
        return cls(gloredi=student, images=images, report=report, **nodes)

    @property
    def fbp(self) -> Any:
        return self.images[FBP]

    @property
    def metrics(self) -> dict[str, Figures]:
        """As in `metrics["gloredi"]["wide"]["psnr_db"]`."""
        return self.report["metrics"]

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments of `process` that make this result again."""
        stored = Settings.stored(json.loads(self.gloredi.GetAttribute(OURS))).options()
        return {name: fromScene(name, value) for name, value in stored.items()}

    @property
    def span(self) -> range:
        """The input's axial slices that it holds."""
        first = (self._madeFrom["slices"] or [0])[0]
        return range(first, first + len(self.report["per_slice"]["slice"]))

    def title(self, image: str = STUDENT) -> str:
        """Later results of the same title are numbered."""
        number = self.gloredi.GetAttribute(_NUMBER)
        return _title(self.report, image) + (f" ({number})" if number else "")

    def wasMadeWith(self, options: dict[str, Any]) -> bool:
        """Whatever the slices. A model file counts by the weights that it holds now."""
        own, declared = self.settings, Settings.declared()
        if (checksum := checksumOf(options["model"])) is not None:
            isSameModel = checksum == self.report["model"]["checksum"]
        else:
            isSameModel = Path(options["model"]).name == Path(own["model"]).name
        ignored = ("model", "slices", *(() if own["geometry"] == "fan" else ("source_mm",)))
        return isSameModel and all(
            own[name] == value
            for name, value in options.items()
            if name not in ignored and declared[name].decides_result
        )

    def holds(self, image: str) -> bool:
        """Whether that volume and the input are still as they were, so that its figures hold."""
        node = self.images[image]
        if not all(map(_hasVoxels, (self.input, self.reference, node))):
            return False
        source, made = contentStamp(self.input), self._madeFrom
        slices = made["slices"] and tuple(made["slices"])
        return (
            _sha256(source, slices) == made["sha256"]
            and _liesOn(source, contentStamp(node), slices)
            and all(
                one.GetAttribute(_CHECKSUM) in (None, _checksum(contentStamp(one)))
                for one in {node, self.reference} - {self.input}
            )
        )

    @property
    def isCurrent(self) -> bool:
        return all(map(self.holds, self.images))

    def volumes(self, convert: Any = volumeOf) -> Result:
        """The engine's form of this result, with a reference of just the slices that were run."""
        if not self.isCurrent:
            raise GloReDiError(
                _("A volume of this result has been changed or deleted. Run it again.")
            )
        reference = convert(self.reference)
        if self.reference is self.input:
            reference = reference.part(self._madeFrom["slices"])
        images = {key: convert(node) for key, node in self.images.items()}
        if any(image.voxels.shape != reference.voxels.shape for image in images.values()):
            raise GloReDiError(_("A volume of this result has been resized. Run it again."))
        return Result(reference, images, self.report)

    @property
    def _madeFrom(self) -> dict[str, Any]:
        """A result from a folder lies on the reference that came with it, not on what was run."""
        if text := self.gloredi.GetAttribute(_INPUT):
            return json.loads(text)
        return {
            "sha256": self.report["input"]["sha256"],
            "slices": self.report["settings"]["slices"],
        }


def _allResults() -> list[ResultNodes]:
    nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return list(filter(None, map(ResultNodes.of, nodes)))


def resultsOf(source: Any) -> list[ResultNodes]:
    """The scene's results for this input, the oldest first."""
    return [one for one in _allResults() if source is not None and one.input is source]


def resultHolding(node: Any) -> ResultNodes | None:
    """The result that has this volume as one of its methods' images."""
    owners = (one for one in _allResults() if any(node is own for own in one.images.values()))
    return None if node is None else next(owners, None)


def _imageRole(key: str) -> str:
    return "GloReDi.fbp" if key == FBP else f"GloReDi.image.{key}"


def _title(report: Report, image: str) -> str:
    method = _("Reference") if image == REFERENCE else report["methods"][image]["title"]
    return f"{method}, {scanTitle(report['settings'])}"


def _hasVoxels(node: Any) -> bool:
    image = node.GetImageData() if node is not None and node.GetScene() is not None else None
    return image is not None and image.GetNumberOfPoints() > 0


# The views ask all of the following at every scroll. A node comes as its content stamp, so that its
# voxels are read again only after a change.


def _volume(stamp: tuple[Any, ...]) -> Volume:
    return volumeOf(slicer.mrmlScene.GetNodeByID(stamp[0]))


@lru_cache(maxsize=256)
def _report(text: str) -> Report | None:
    try:
        return stored_report(json.loads(text), _("The scene"))
    except GloReDiError:  # of a later release: its volumes remain ordinary volumes
        return None


@lru_cache(maxsize=256)
def _sha256(source: tuple[Any, ...], slices: Any) -> str | None:
    volume = _volume(source)
    return None if slices and slices[1] >= volume.slice_count else volume.stack(slices).sha256()


@lru_cache(maxsize=1024)
def _liesOn(source: tuple[Any, ...], image: tuple[Any, ...], slices: Any) -> bool:
    output = _volume(image)
    expected = _volume(source).with_stack(output.stack().hu, slices)
    return np.allclose(expected.affine, output.affine, atol=0.01)


@lru_cache(maxsize=1024)
def _checksum(image: tuple[Any, ...]) -> str:
    return str(zlib.crc32(_volume(image).voxels.data))


def _freeNumber(source: Any, report: Report) -> int | None:
    titles = [one.title() for one in resultsOf(source)]
    title = _title(report, STUDENT)
    if title not in titles:
        return None
    return next(n for n in range(2, len(titles) + 2) if f"{title} ({n})" not in titles)


def _sliceRows(report: Report, first: int) -> list[Any]:
    perSlice = report["per_slice"]
    columns = [[_("Slice"), *range(first, first + len(perSlice["slice"]))]]
    for column in COLUMNS:
        columns += [
            [f"{method['title']} {column.title}", *column.of(perSlice[key])]
            for key, method in report["methods"].items()
        ]
    return list(zip(*columns, strict=True))


def addResult(
    source: Any,
    settings: dict[str, Any],
    volumes: dict[str, Volume],
    report: Report,
    isItsReference: bool = False,
) -> ResultNodes:
    """In one closed folder beside the input. Names begin with what tells them apart.

    With `isItsReference`, `source` is not what was run, but the reference that the run wrote.
    """
    number, nodes = _freeNumber(source, report), {}
    suffix = f"{f' ({number})' if number else ''} - {source.GetName()}"
    stored = json.dumps({name: forScene(name, value) for name, value in settings.items()})
    for key, volume in volumes.items():
        node = nodes[key] = addVolume(_title(report, key) + suffix, volume, source, {OURS: stored})
        node.SetAttribute(_CHECKSUM, _checksum(contentStamp(node)))
    student, name = nodes[STUDENT], nodes[STUDENT].GetName()
    first = 0 if isItsReference else report["per_slice"]["slice"][0]
    table = addTable(_("Figures of {name}").format(name=name), metrics_table([report]))
    sliceTable = addTable(_("Slices of {name}").format(name=name), _sliceRows(report, first))
    names = [method["title"] for method in report["methods"].values()]
    chart = addChart(_("Plot of {name}").format(name=name), sliceTable, names)
    images, reference = {key: nodes[key] for key in report["methods"]}, nodes.get(REFERENCE, source)
    result = ResultNodes(student, images, reference, source, table, sliceTable, chart, report)
    for role in _ROLES:
        student.SetNodeReferenceID(f"GloReDi.{role}", getattr(result, role).GetID())
    for key in result.images.keys() - {STUDENT}:
        student.SetNodeReferenceID(_imageRole(key), nodes[key].GetID())
    if number:
        student.SetAttribute(_NUMBER, str(number))
    if isItsReference:
        made = {"sha256": _sha256(contentStamp(source), None), "slices": None}
        student.SetAttribute(_INPUT, json.dumps(made))
    student.SetAttribute(REPORT, json.dumps(report))
    fileInFolder([*nodes.values(), table, sliceTable, chart], name, source)
    return result


def removeResult(result: ResultNodes) -> None:
    """Everything that its run added to the scene."""
    chart = result.chart
    count = chart.GetNumberOfPlotSeriesNodes() if chart is not None else 0
    series = [chart.GetNthPlotSeriesNode(number) for number in range(count)]
    own = [*result.images.values(), result.reference, result.table, result.sliceTable, chart]
    removeWithFolder([node for node in own + series if node is not result.input])


def forgetModelFolders() -> None:
    """Scenes of format 1 hold a model file's whole path, which must not be saved again."""
    for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if text := node.GetAttribute(OURS):
            stored = {name: forScene(name, value) for name, value in json.loads(text).items()}
            node.SetAttribute(OURS, json.dumps(stored))

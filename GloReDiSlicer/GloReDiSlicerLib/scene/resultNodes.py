"""A run's result in the scene. All of it hangs on the student's node, and is saved with that."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.hounsfield import AIR_HU, MAX_HU
from gloredi.report import (
    COLUMNS,
    FBP,
    REPORT_VERSION,
    STUDENT,
    Result,
    metrics_table,
    stored_report,
    titles,
)
from gloredi.settings import Acquisition, Settings
from gloredi.volume import Volume
from GloReDiSlicerLib.scene.tableNodes import addChart, addTable
from GloReDiSlicerLib.scene.volumeNodes import contentStamp, fileBeside, fillNode, volumeOf

METHODS = (FBP, STUDENT)
REPORT = "GloReDi.Report"
OURS = "GloReDi.Settings"
"""Every volume that GloReDi adds records its settings in this attribute."""
_ROLES = ("input", "reference", "fbp", "table", "sliceTable", "chart")


@dataclass(frozen=True)
class ResultNodes:
    """A node that the user has since deleted is None."""

    gloredi: Any
    fbp: Any
    reference: Any
    """The input itself, unless `size` resampled it."""
    input: Any
    table: Any
    sliceTable: Any
    chart: Any
    report: Any

    @property
    def metrics(self) -> dict[str, Any]:
        """As in `metrics["gloredi"]["wide"]["psnr_db"]`."""
        return self.report["metrics"]

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments of `process` that make this result again."""
        return Settings.stored(json.loads(self.gloredi.GetAttribute(OURS))).options()

    @classmethod
    def of(cls, student: Any) -> "ResultNodes | None":
        """The result whose student volume this is."""
        if student is None or not student.GetAttribute(REPORT):
            return None
        report = json.loads(student.GetAttribute(REPORT))
        if report["format_version"] > REPORT_VERSION:
            return None
        nodes = {role: student.GetNodeReference(f"GloReDi.{role}") for role in _ROLES}
        return cls(gloredi=student, report=stored_report(report, student.GetName()), **nodes)

    @property
    def isCurrent(self) -> bool:
        """Whether its volumes are all there, and the input still has the voxels and grid it had."""
        nodes = self.input, self.reference, self.fbp, self.gloredi
        if any(
            node is None or node.GetScene() is None or not node.GetImageData() for node in nodes
        ):
            return False
        made = (
            self.report["input"]["sha256"],
            self.settings["slices"] and tuple(self.settings["slices"]),
        )
        return _matches(contentStamp(self.input), contentStamp(self.gloredi), *made)

    def volumes(self, convert: Any = volumeOf) -> Result:
        """The engine's form of this result, with a reference of just the slices that were run."""
        if not self.isCurrent:
            raise GloReDiError(
                _("A volume of this result has been changed or deleted. Run it again.")
            )
        reference = convert(self.reference)
        if self.reference is self.input:
            reference = reference.part(self.report["settings"]["slices"])
        fbp, student = convert(self.fbp), convert(self.gloredi)
        if not reference.voxels.shape == fbp.voxels.shape == student.voxels.shape:
            raise GloReDiError(_("A volume of this result has been resized. Run it again."))
        return Result(reference, {FBP: fbp, STUDENT: student}, self.report)


@lru_cache(maxsize=8)
def _matches(source: tuple[Any, ...], student: tuple[Any, ...], sha256: str, slices: Any) -> bool:
    """Of two nodes' content stamps, so that the voxels are read again only after a change."""
    volume, output = (
        volumeOf(slicer.mrmlScene.GetNodeByID(stamp[0])) for stamp in (source, student)
    )
    if slices and slices[1] >= volume.slice_count:
        return False
    expected = volume.with_stack(output.stack().hu, slices)
    return (
        np.allclose(expected.affine, output.affine, atol=0.01)
        and volume.stack(slices).sha256() == sha256
    )


def _addVolume(title: str, volume: Volume, source: Any, settings: dict[str, Any]) -> Any:
    name = slicer.mrmlScene.GenerateUniqueName(f"{source.GetName()} {title}")
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    node.SetAttribute(OURS, json.dumps(settings))
    fillNode(node, volume, source)
    units = slicer.vtkCodedEntry()
    units.SetValueSchemeMeaning("[hnsf'U]", "UCUM", "Hounsfield unit")
    node.SetVoxelValueUnits(units)
    fileBeside(node, source)
    return node


def addResult(
    source: Any, settings: dict[str, Any], volumes: dict[str, Volume], report: Any
) -> ResultNodes:
    perSlice = report["per_slice"]
    suffix = "" if settings["geometry"] == "parallel" else f", {settings['geometry']}"
    if settings["photons"] != Acquisition.photons:
        suffix += (
            ", no noise" if settings["photons"] is None else f", {settings['photons']:g} photons"
        )
    nodes = {"input": source, "reference": source}
    for image, volume in volumes.items():
        nodes[image] = _addVolume(titles(report)[image] + suffix, volume, source, settings)
    student = nodes.pop("gloredi")

    names = [report["methods"][method]["title"] for method in METHODS]
    columns = [[_("Slice"), *perSlice["slice"]]]
    for column in COLUMNS:
        columns += [
            [f"{name} {column.title}", *column.of(perSlice[method])]
            for name, method in zip(names, METHODS, strict=True)
        ]
    nodes["table"] = addTable(
        _("{name} figures").format(name=student.GetName()), metrics_table([report]), source
    )
    nodes["sliceTable"] = addTable(
        _("{name} by slice").format(name=student.GetName()),
        list(zip(*columns, strict=True)),
        source,
    )
    nodes["chart"] = addChart(nodes["sliceTable"], names, COLUMNS[0].title)
    student.SetAttribute(REPORT, json.dumps(report))
    for role, node in nodes.items():
        student.SetNodeReferenceID(f"GloReDi.{role}", node.GetID())
    return ResultNodes(gloredi=student, report=report, **nodes)


def errorVolume(image: Volume, reference: Volume) -> Volume:
    """The absolute difference in HU."""
    errors = np.empty(image.voxels.shape, np.int16)
    for error, hu, truth in zip(errors, image.voxels, reference.voxels, strict=True):
        error[:] = (
            np.abs(hu - np.maximum(truth.astype(np.float32), AIR_HU)).round().clip(max=MAX_HU)
        )
    return Volume(errors, image.affine)


def styleAsError(node: Any) -> None:
    display = node.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.SetWindowLevelMinMax(40, 240)
    display.SetThreshold(40, MAX_HU)
    display.SetApplyThreshold(True)


def errorNodes(result: ResultNodes) -> list[Any]:
    """The error maps of FBP and of the student. They are made once."""
    nodes = []
    for method in METHODS:
        role = f"GloReDi.{method}Error"
        if result.gloredi.GetNodeReference(role) is None:
            volumes = result.volumes().volumes()
            error = errorVolume(volumes[method], volumes["reference"])
            node = _addVolume(_("error"), error, getattr(result, method), result.settings)
            styleAsError(node)
            result.gloredi.SetNodeReferenceID(role, node.GetID())
        nodes.append(result.gloredi.GetNodeReference(role))
    return nodes

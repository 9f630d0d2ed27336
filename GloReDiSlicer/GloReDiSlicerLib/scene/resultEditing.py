"""Adding results to the scene, and taking them out."""

import json
from typing import Any

import slicer
from slicer.i18n import tr as _

from gloredi.report import COLUMNS, REFERENCE, STUDENT, Report, metrics_table
from gloredi.volume import Volume
from GloReDiSlicerLib.scene.hierarchy import fileBeside, fileInFolder, removeWithFolder
from GloReDiSlicerLib.scene.modelFiles import forScene
from GloReDiSlicerLib.scene.resultNodes import (
    CHECKSUM,
    MADE_FROM,
    NUMBER,
    OURS,
    REPORT,
    ResultNodes,
    imageRole,
    imageTitle,
    resultsOf,
    stackHash,
    voxelChecksum,
)
from GloReDiSlicerLib.scene.tableNodes import addChart, addTable
from GloReDiSlicerLib.scene.volumeNodes import addVolume, contentStamp


def madeFrom(source: Any, slices: tuple[int, int] | None) -> dict[str, Any]:
    """For `addResult`: what the node holds now."""
    return {"sha256": stackHash(contentStamp(source), slices), "slices": slices}


def addResult(
    source: Any,
    settings: dict[str, Any],
    volumes: dict[str, Volume],
    report: Report,
    origin: dict[str, Any] | None = None,
) -> ResultNodes:
    """In one closed folder beside the input. Names begin with what tells them apart.

    `origin` is from `madeFrom`. It is needed if `source` is not exactly what was run.
    """
    titles, title = [one.title() for one in resultsOf(source)], imageTitle(report, STUDENT)
    free = (n for n in range(2, len(titles) + 2) if f"{title} ({n})" not in titles)
    attributes = {OURS: _stored(settings)} | ({NUMBER: str(next(free))} if title in titles else {})
    nodes = {
        key: _addImage(key, volume, source, report, attributes) for key, volume in volumes.items()
    }
    student = nodes[STUDENT]
    student.SetNodeReferenceID("GloReDi.input", source.GetID())
    student.SetNodeReferenceID("GloReDi.reference", nodes.get(REFERENCE, source).GetID())
    for key in report["methods"].keys() - {STUDENT}:
        student.SetNodeReferenceID(imageRole(key), nodes[key].GetID())
    if origin is not None:
        student.SetAttribute(MADE_FROM, json.dumps(origin))
    fileInFolder(list(nodes.values()), student.GetName(), source)
    return _withReport(student, report)


def addImage(result: ResultNodes, key: str, volume: Volume, report: Report) -> ResultNodes:
    """One more method's image, on the grid of the others. `report` has its title and figures."""
    student = result.gloredi
    attributes = {name: text for name in (OURS, NUMBER) if (text := student.GetAttribute(name))}
    node = _addImage(key, volume, result.input, report, attributes)
    fileBeside(node, student)
    student.SetNodeReferenceID(imageRole(key), node.GetID())
    removeWithFolder(_figureNodes(result))
    return _withReport(student, report)


def removeResult(result: ResultNodes) -> None:
    own = [*_figureNodes(result), *result.images.values(), result.reference]
    removeWithFolder([node for node in own if node is not result.input])


def forgetModelFolders() -> None:
    """Scenes of format 1 hold a model file's whole path, which must not be saved again."""
    for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if text := node.GetAttribute(OURS):
            node.SetAttribute(OURS, _stored(json.loads(text)))


def _stored(settings: dict[str, Any]) -> str:
    return json.dumps({name: forScene(name, value) for name, value in settings.items()})


def _addImage(
    key: str, volume: Volume, source: Any, report: Report, attributes: dict[str, str]
) -> Any:
    number = f" ({attributes[NUMBER]})" if NUMBER in attributes else ""
    name = f"{imageTitle(report, key)}{number} - {source.GetName()}"
    node = addVolume(name, volume, source, attributes)
    node.SetAttribute(CHECKSUM, voxelChecksum(contentStamp(node)))
    return node


def _withReport(student: Any, report: Report) -> ResultNodes:
    """Gives the student's node the report, and the tables and the plot of its figures."""
    student.SetAttribute(REPORT, json.dumps(report))
    name, methods = student.GetName(), report["methods"]
    columns = [[_("Slice"), *_resultOf(student).span]]
    for column in COLUMNS:
        columns += [
            [f"{method['title']} {column.title}", *column.of(report["per_slice"][key])]
            for key, method in methods.items()
        ]
    header, *rows = zip(*columns, strict=True)
    indices, empty = report["per_slice"]["slice"], set(report["empty_slices"])
    counted = [row for row, index in zip(rows, indices, strict=True) if index not in empty]
    sliceTable = addTable(_("Slices of {0}").format(name), [header, *(counted or rows)])
    titles = [method["title"] for method in methods.values()]
    for role, node in (
        ("table", addTable(_("Figures of {0}").format(name), metrics_table([report]))),
        ("sliceTable", sliceTable),
        ("chart", addChart(_("Plot of {0}").format(name), sliceTable, titles)),
    ):
        student.SetNodeReferenceID(f"GloReDi.{role}", node.GetID())
        fileBeside(node, student)
    return _resultOf(student)


def _resultOf(student: Any) -> ResultNodes:
    result = ResultNodes.of(student)
    assert result is not None
    return result


def _figureNodes(result: ResultNodes) -> list[Any]:
    chart = result.chart
    count = chart.GetNumberOfPlotSeriesNodes() if chart is not None else 0
    series = [chart.GetNthPlotSeriesNode(number) for number in range(count)]
    return [chart, *series, result.table, result.sliceTable]

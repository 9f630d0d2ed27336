"""Tables and plots in the scene."""

from collections.abc import Sequence
from typing import Any

import slicer
import vtk

from gloredi.io.tables import inert
from GloReDiSlicerLib.scene.volumeNodes import fileBeside

_COLOURS = ((0.88, 0.52, 0.15), (0.15, 0.52, 0.80))


def addTable(name: str, rows: Sequence[Sequence[Any]], source: Any = None) -> Any:
    """The first of `rows` holds the titles. Text is made safe, as Slicer saves tables as TSV."""
    scene = slicer.mrmlScene
    node = scene.AddNewNodeByClass("vtkMRMLTableNode", scene.GenerateUniqueName(name))
    for title, *cells in zip(*rows, strict=True):
        if any(isinstance(cell, str) for cell in cells):
            array, cells = vtk.vtkStringArray(), [str(inert(cell)) for cell in cells]
        else:
            array = (
                vtk.vtkIntArray()
                if all(isinstance(cell, int) for cell in cells)
                else vtk.vtkDoubleArray()
            )
        array.SetName(inert(title))
        for cell in cells:
            array.InsertNextValue(cell)
        node.GetTable().AddColumn(array)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    if source is not None:
        fileBeside(node, source)
    return node


def addChart(table: Any, names: Sequence[str], yTitle: str) -> Any:
    """The table's second and third column against its first."""
    scene = slicer.mrmlScene
    chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", table.GetName())
    chart.SetXAxisTitle(table.GetColumnName(0))
    chart.SetYAxisTitle(yTitle)
    chart.SetTitleVisibility(False)
    for column, (name, colour) in enumerate(zip(names, _COLOURS, strict=True), 1):
        series = scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode")
        series.SetName(name)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName(table.GetColumnName(0))
        series.SetYColumnName(table.GetColumnName(column))
        series.SetPlotType(series.PlotTypeScatter)
        series.SetMarkerStyle(
            series.MarkerStyleCircle if table.GetNumberOfRows() < 50 else series.MarkerStyleNone
        )
        series.SetColor(*colour)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    fileBeside(chart, table)
    return chart

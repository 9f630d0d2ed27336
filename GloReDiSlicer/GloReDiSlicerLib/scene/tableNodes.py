"""Tables and plots in the scene."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from gloredi.io.tables import inert
from gloredi.report import COLUMNS
from GloReDiSlicerLib.scene.hierarchy import fileBeside
from GloReDiSlicerLib.scene.layout import VIEW_COLOURS, rgb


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


def labelChart(chart: Any) -> None:
    chart.SetXAxisTitle(_("Slice"))
    chart.SetYAxisTitle(COLUMNS[0].title)
    chart.SetTitleVisibility(False)


def plotColumn(series: Any, name: str, table: Any, column: int, colour: str) -> None:
    """Make `series` one of the table's columns against its first."""
    series.SetName(name)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName(table.GetColumnName(0))
    series.SetYColumnName(table.GetColumnName(column))
    series.SetPlotType(series.PlotTypeScatter)
    series.SetMarkerStyle(
        series.MarkerStyleCircle if table.GetNumberOfRows() < 50 else series.MarkerStyleNone
    )
    series.SetColor(*rgb(colour))


def addChart(name: str, table: Any, methods: Sequence[str]) -> Any:
    """Each method's PSNR by slice, from the columns that follow the table's first."""
    chart = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotChartNode", name)
    labelChart(chart)
    for column, (method, colour) in enumerate(zip(methods, cycle(VIEW_COLOURS[1:])), 1):
        series = slicer.vtkMRMLPlotSeriesNode()
        series.SetHideFromEditors(True)
        plotColumn(slicer.mrmlScene.AddNode(series), method, table, column, colour)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart

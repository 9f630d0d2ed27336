"""The plot below the views: the PSNR by slice of each result on screen, in its view's colour."""

from collections.abc import Sequence

import slicer

from gloredi.report import REFERENCE
from GloReDiSlicerLib.scene.contents import Content
from GloReDiSlicerLib.scene.layout import PLOT_VIEW, VIEW_COLOURS
from GloReDiSlicerLib.scene.scratchNodes import ScratchNodes
from GloReDiSlicerLib.scene.tableNodes import labelChart, plotColumn


def showPlot(contents: Sequence[Content], scratch: ScratchNodes) -> None:
    view = slicer.mrmlScene.GetSingletonNode(PLOT_VIEW, "vtkMRMLPlotViewNode")
    if view is None or not contents:
        return
    chart, wanted = scratch.node(("chart",), "vtkMRMLPlotChartNode", labelChart), []
    chart.SetLegendVisibility(False)  # it would cover the curves
    for number, content in enumerate(contents):
        result = content.result
        if result and result.sliceTable is not None and content.image != REFERENCE:
            series = scratch.node(("series", number), "vtkMRMLPlotSeriesNode")
            column = 1 + list(result.images).index(content.image)
            name = result.title(content.image)
            plotColumn(series, name, result.sliceTable, column, VIEW_COLOURS[number])
            wanted.append(series.GetID())
    if wanted != [
        chart.GetNthPlotSeriesNodeID(n) for n in range(chart.GetNumberOfPlotSeriesNodes())
    ]:
        chart.RemoveAllPlotSeriesNodeIDs()
        for seriesId in wanted:
            chart.AddAndObservePlotSeriesNodeID(seriesId)
    view.SetPlotChartNodeID(chart.GetID())

"""The comparison's layouts: two to six linked slice views, with or without a plot below."""

from typing import Any
from xml.sax.saxutils import escape

import slicer

from GloReDiSlicerLib import desktop

FEWEST_VIEWS, MOST_VIEWS = 2, 6
LAYOUT_ID = 7236
"""Three views and no plot. Scenes store the numbers of the layouts, and the tags below."""
VIEW_GROUP = 72
"""Slicer links only the views of one group, so the user's own views are left alone."""
SLICE_VIEWS = (
    "GloReDiReference",
    "GloReDiFbp",
    "GloReDiStudent",
    *(f"GloReDi{number}" for number in range(4, MOST_VIEWS + 1)),
)
PLOT_VIEW = "GloReDiPlot"
VIEW_COLOURS = ("#b0b0b0", "#f0a860", "#6cc0f0", "#8fd18a", "#d9a0e0", "#e8d860")


def rgb(colour: str) -> list[float]:
    return [part / 255 for part in bytes.fromhex(colour[1:])]


def layoutId(count: int, withPlot: bool) -> int:
    return LAYOUT_ID + 10 * (count - 3) + withPlot


_LAYOUTS = {
    layoutId(count, withPlot): (count, withPlot)
    for count in range(FEWEST_VIEWS, MOST_VIEWS + 1)
    for withPlot in (False, True)
}


def layoutNode() -> Any:
    """None if Slicer runs without its main window."""
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def viewCount() -> int:
    """How many of the comparison's views are on screen; 0 in any other layout."""
    node = layoutNode()
    return _LAYOUTS.get(node.GetViewArrangement(), (0,))[0] if node is not None else 0


def viewNodes(kind: str) -> list[Any]:
    """The slice nodes, or the composite nodes, of the views on screen."""
    nodes = [slicer.mrmlScene.GetSingletonNode(tag, kind) for tag in SLICE_VIEWS[: viewCount()]]
    return [] if None in nodes else nodes


def columnCount(count: int) -> int:
    return 2 if count in (2, 4) else 3


def viewXml(kind: str, tag: str, **properties: Any) -> str:
    inner = "".join(
        f'<property name="{name}" action="default">{escape(str(value))}</property>'
        for name, value in properties.items()
    )
    return f'<view class="{kind}" singletontag="{tag}">{inner}</view>'


def _description(count: int, withPlot: bool) -> str:
    views = [
        viewXml(
            "vtkMRMLSliceNode",
            SLICE_VIEWS[number],
            orientation="Axial",
            viewlabel=number + 1,
            viewcolor=VIEW_COLOURS[number],
            viewgroup=VIEW_GROUP,
        )
        for number in range(count)
    ]
    # Only a grid gives five views one width, which Slicer's linked zoom needs.
    places = (divmod(number, columnCount(count)) for number in range(count))
    items = [
        f'<item row="{row}" column="{column}">{view}</item>'
        for (row, column), view in zip(places, views, strict=True)
    ]
    grid = f'<layout type="grid">{"".join(items)}</layout>'
    if not withPlot:
        return grid
    plot = viewXml("vtkMRMLPlotViewNode", PLOT_VIEW, viewlabel="P")
    rows = f'<item splitSize="720">{grid}</item><item splitSize="280">{plot}</item>'
    return f'<layout type="vertical" split="true">{rows}</layout>'


def switchTo(count: int, withPlot: bool = False) -> None:
    registerLayouts()
    if layoutNode().GetViewArrangement() != layoutId(count, withPlot):
        layoutNode().SetViewArrangement(layoutId(count, withPlot))
        for view in viewNodes("vtkMRMLSliceNode"):
            desktop.finishMaking(view)


def registerLayouts() -> None:
    node = layoutNode()
    for number, shape in _LAYOUTS.items():
        if node is not None and not node.IsLayoutDescription(number):
            node.AddLayoutDescription(number, _description(*shape))

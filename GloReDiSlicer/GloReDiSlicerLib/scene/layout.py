"""The comparison layout: three linked slice views above a table and a plot."""

from typing import Any
from xml.sax.saxutils import escape

import slicer
from slicer.i18n import tr as _

LAYOUT_ID = 7236
VIEW_GROUP = 72
"""Slicer links only the views of one group, so the user's own views are left alone."""
SLICE_VIEWS = ("GloReDiReference", "GloReDiFbp", "GloReDiStudent")
TABLE_VIEW, PLOT_VIEW = "GloReDiTable", "GloReDiPlot"


def _view(kind: str, tag: str, **properties: Any) -> str:
    inner = "".join(
        f'<property name="{name}" action="default">{escape(str(value))}</property>'
        for name, value in properties.items()
    )
    return f'<item><view class="{kind}" singletontag="{tag}">{inner}</view></item>'


def _row(height: int, views: list[str]) -> str:
    return f'<item splitSize="{height}"><layout type="horizontal">{"".join(views)}</layout></item>'


def registerLayout() -> Any:
    """Returns the scene's layout node."""
    node = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if node is None:  # Slicer runs without its main window
        return None
    labels, colours = (_("Reference"), _("FBP"), _("Student")), ("#b0b0b0", "#f0a860", "#6cc0f0")
    slices = [
        _view(
            "vtkMRMLSliceNode",
            tag,
            orientation="Axial",
            viewlabel=label,
            viewcolor=colour,
            viewgroup=VIEW_GROUP,
        )
        for tag, label, colour in zip(SLICE_VIEWS, labels, colours, strict=True)
    ]
    figures = [
        _view("vtkMRMLTableViewNode", TABLE_VIEW, viewlabel=_("Figures")),
        _view("vtkMRMLPlotViewNode", PLOT_VIEW, viewlabel=_("By slice")),
    ]
    rows = _row(700, slices) + _row(300, figures)
    node.AddLayoutDescription(LAYOUT_ID, f'<layout type="vertical" split="true">{rows}</layout>')
    return node

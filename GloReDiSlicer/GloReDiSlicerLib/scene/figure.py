"""The views as a figure for a talk. It is drawn from their pixels and our own titles alone, so
none of Slicer's annotations, and no volume's name, can bring a patient's identity into it."""

import textwrap
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
import slicer
from PIL import Image, ImageDraw, ImageFont
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from gloredi.errors import GloReDiError
from gloredi.report import NOTICE
from GloReDiSlicerLib.scene import errorMap, layout
from GloReDiSlicerLib.scene.contents import Content
from GloReDiSlicerLib.scene.viewGeometry import Pose

_TILE_WIDTH, _GAP, _LINE, _TITLE_LETTERS = 800, 8, 34, 52
_INK, _FAINT, _PAPER = "#e8e8e8", "#a0a0a0", "#101010"


def _layerPixels(view: Any, volume: Any) -> np.ndarray:
    """RGBA from 0 to 1, by Slicer's own reslicing and display of the volume."""
    layer = slicer.vtkMRMLSliceLayerLogic()
    layer.SetMRMLScene(slicer.mrmlScene)
    layer.SetSliceNode(view)
    layer.SetVolumeNode(volume)
    try:
        producer = layer.GetImageDataConnection().GetProducer()
        producer.Update()
        return vtk_to_numpy(producer.GetOutputDataObject(0).GetPointData().GetScalars()) / 255
    finally:
        layer.SetVolumeNode(None)
        layer.SetMRMLScene(None)


def _pixels(view: Any, composite: Any, size: tuple[int, int]) -> np.ndarray:
    """What the view shows, drawn at another size: RGBA rows from the top."""
    larger = slicer.vtkMRMLSliceNode()
    larger.SetDimensions(*size, 1)
    Pose.of(view).applyTo(larger)
    rgba = _layerPixels(larger, composite.GetNthLayerVolume(0))
    for layer in (1, *range(3, 3 + composite.GetNumberOfAdditionalLayers())):
        volume, opacity = composite.GetNthLayerVolume(layer), composite.GetNthLayerOpacity(layer)
        if volume is not None and opacity:
            over = _layerPixels(larger, volume)
            rgba[:, :3] += opacity * over[:, 3:] * (over[:, :3] - rgba[:, :3])
    rgba[:, :3] *= rgba[:, 3:]
    return (255 * rgba).round().astype(np.uint8).reshape(size[1], size[0], 4)[::-1]


def _write(draw: Any, place: Any, text: str, anchor: str, size: int = 26, ink: str = _INK) -> None:
    draw.text(place, text, ink, ImageFont.load_default(size), anchor)


def _drawScaleBar(draw: Any, right: int, bottom: int, width: int, pixelMm: float) -> None:
    lengths = [step * 10.0**power for power in range(-2, 4) for step in (1, 2, 5)]
    length = max((one for one in lengths if one / pixelMm <= width / 4), default=lengths[0])
    left = right - round(length / pixelMm)
    draw.rectangle((left - 2, bottom - 8, right + 1, bottom + 1), "black")
    draw.rectangle((left, bottom - 6, right - 1, bottom - 1), "white")
    font, text = ImageFont.load_default(24), _("{0:g} mm").format(length)
    draw.text((right, bottom - 12), text, "white", font, "rb", stroke_width=2, stroke_fill="black")


def _drawLegend(draw: Any, middle: int, y: int, scale: errorMap.ErrorScale) -> None:
    colours = errorMap.colours()
    for x, colour in enumerate(colours, middle):
        draw.line((x, y - 10, x, y + 10), tuple(round(255 * part) for part in colour))
    _write(draw, (middle - 10, y), f"{scale.meaning}:  {scale.ends[0]}", "rm", 22)
    _write(draw, (middle + len(colours) + 10, y), scale.ends[1], "lm", 22)


def drawFigure(
    contents: Sequence[Content], window: tuple[float, float], scale: errorMap.ErrorScale | None
) -> bytes:
    """A PNG file's content."""
    views = layout.viewNodes("vtkMRMLSliceNode")
    if not contents or not views:
        raise GloReDiError(_("There is no comparison on screen. Show one first."))
    if blank := next((one for one in contents if one.note), None):
        raise GloReDiError(_("A view is still blank. {note}").format(note=blank.note))
    fieldWidth, fieldHeight, _depth = views[0].GetFieldOfView()
    size = _TILE_WIDTH, max(1, round(_TILE_WIDTH * fieldHeight / fieldWidth))
    composites = layout.viewNodes("vtkMRMLSliceCompositeNode")
    tiles = [_pixels(views[0], composite, size) for composite in composites]
    # Tall views have black bands above and below the image.
    filled = np.flatnonzero(np.any([tile[..., -1].any(1) for tile in tiles], 0)).tolist()
    rows = slice(filled[0], filled[-1] + 1) if filled else slice(0, size[1])

    titles = [textwrap.wrap(one.title, _TITLE_LETTERS) for one in contents]
    caption, columns = (max(map(len, titles)) + 1) * _LINE + _GAP, layout.columnCount(len(tiles))
    cell = _TILE_WIDTH + _GAP, caption + rows.stop - rows.start + _GAP
    bottom = cell[1] * -(-len(tiles) // columns)
    sheet = Image.new(
        "RGB", (columns * cell[0] + _GAP, bottom + _LINE * (2 if scale else 1) + _GAP), _PAPER
    )
    draw = ImageDraw.Draw(sheet)
    for number, (tile, title, content) in enumerate(zip(tiles, titles, contents, strict=True)):
        left, top = _GAP + number % columns * cell[0], number // columns * cell[1]
        opaque = tile[rows, :, :3]
        sheet.paste(Image.fromarray(opaque), (left, top + caption))
        middle = left + _TILE_WIDTH // 2
        for line, text in enumerate(title):
            _write(draw, (middle, top + _GAP + line * _LINE), text, "ma")
        _write(draw, (middle, top + caption - _LINE), content.details, "ma", 22, _FAINT)
        corner = left + _TILE_WIDTH - 20, top + cell[1] - _GAP - 16
        _drawScaleBar(draw, *corner, _TILE_WIDTH, fieldHeight / size[1])
    if scale:
        _drawLegend(draw, sheet.width // 2 - 100, bottom + _LINE // 2, scale)
    footer = _("Window {0:.0f} to {1:.0f} HU. {2}").format(*window, NOTICE)
    _write(draw, (sheet.width // 2, sheet.height - _GAP), footer, "md", 20, _FAINT)
    file = BytesIO()
    sheet.save(file, "png")
    return file.getvalue()

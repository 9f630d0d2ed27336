"""A label map or a Slicer segmentation, as label volumes with their labels' names."""

import re
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.listing import check_exists, folders_under
from gloredi.io.text_headers import read_text_header
from gloredi.io.volumes import read_volume, reading, volume_suffix
from gloredi.runtime.files import user_path
from gloredi.volume import Volume

_CONVERSIONS = {
    "SEG": ("DICOM SEG", "QuantitativeReporting"),
    "RTSTRUCT": ("DICOM RTSTRUCT", "SlicerRT"),
}
"""By modality: the format, and the extension with which Slicer loads it."""


def read_labels(path: str | Path) -> list[tuple[Volume, dict[int, str]]]:
    """Segments that overlap lie in different layers, and each layer comes as a volume."""
    path = user_path(path)
    with reading(path):
        check_exists(path)
        suffix = None if path.is_dir() else volume_suffix(path)
        if suffix is None:
            _refuse_dicom_segments(path)
        if suffix in (".nrrd", ".nhdr") and (header := read_text_header(path)).is_segmentation:
            from gloredi.io.itk import read_layers

            return _named(path, read_layers(header), header.notes)
    return [(read_volume(path), {})]


def read_label_map(path: str | Path, label: int | None) -> Volume:
    """One volume with `label` in it; without a label, one that is 0 where no segment lies."""
    layers = read_labels(path)
    holding = [(one, names[label]) for one, names in layers if label in names and label]
    if len(holding) > 1:
        raise GloReDiError(
            f"In {path}, the segments {' and '.join(name for _, name in holding)} share the label "
            f"{label}, in different layers. In Slicer, save the one to use on its own."
        )
    if holding:
        return holding[0][0]
    return replace(layers[0][0], voxels=reduce(np.maximum, (one.voxels for one, _ in layers)))


def _named(
    path: Path, layers: list[Volume], notes: dict[str, str]
) -> list[tuple[Volume, dict[int, str]]]:
    names: list[dict[int, str]] = [{} for _ in layers]
    numbers = {int(found[1]) for key in notes if (found := re.match(r"Segment(\d+)_", key))}
    for number in sorted(numbers):
        own = f"Segment{number}_"
        name = notes.get(own + "Name") or notes.get(own + "ID") or f"Segment {number + 1}"
        if any(name in layer.values() for layer in names):
            name += f" (segment {number + 1})"
        try:  # before Slicer 4.11 each segment had a layer to itself, and neither field
            layer = int(notes.get(own + "Layer", number))
            names[layer][int(notes.get(own + "LabelValue", 1))] = name
        except (ValueError, IndexError) as error:
            raise GloReDiError(
                f"{path} lacks the layer or label of its segment {name}. Save it again in Slicer."
            ) from error
    return list(zip(layers, names, strict=True))


def _refuse_dicom_segments(path: Path) -> None:
    from gloredi.io.dicom_series import survey

    found = survey(file for _, files in folders_under(path) for file in files)
    for modality in sorted(found.other_modalities & set(_CONVERSIONS)):
        kind, extension = _CONVERSIONS[modality]
        raise GloReDiError(
            f"{path} holds {kind}, which Slicer can convert. Install its {extension} extension, "
            "load the CT and this file with the DICOM module, and save the segmentation as "
            ".seg.nrrd (File > Save Data). Then give that file."
            + (
                " Before saving, create its Binary labelmap under Representations in the "
                "Segmentations module, and make that the source."
                if modality == "RTSTRUCT"
                else ""
            )
        )

"""A run's result in the scene. All of it hangs on the student's node, and is saved with that."""

import json
import zlib
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.report import (
    FBP,
    REFERENCE,
    STUDENT,
    Figures,
    Report,
    Result,
    stored_report,
)
from gloredi.settings import Settings
from gloredi.volume import Volume
from GloReDiSlicerLib.scene.modelFiles import checksumOf, fromScene
from GloReDiSlicerLib.scene.parameters import IMAGE_OPTIONS
from GloReDiSlicerLib.scene.titles import scanTitle
from GloReDiSlicerLib.scene.volumeNodes import contentStamp, volumeOf, withoutPadding

REPORT = "GloReDi.Report"
OURS = "GloReDi.Settings"
"""Every volume that a run adds records its settings in this attribute."""
CHECKSUM, NUMBER, MADE_FROM = "GloReDi.Checksum", "GloReDi.Number", "GloReDi.Input"
ROLES = ("input", "reference", "table", "sliceTable", "chart")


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
    def of(cls, student: Any) -> Self | None:
        """The result whose student volume this is."""
        text = student.GetAttribute(REPORT) if student is not None else None
        if not text or (report := _report(text)) is None:
            return None
        nodes = {role: student.GetNodeReference(f"GloReDi.{role}") for role in ROLES}
        images = {
            key: student if key == STUDENT else student.GetNodeReference(imageRole(key))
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
        number = self.gloredi.GetAttribute(NUMBER)
        return imageTitle(self.report, image) + (f" ({number})" if number else "")

    def wasMadeWith(self, options: dict[str, Any]) -> bool:
        """Whatever the slices. A model file counts by the weights that it holds now."""
        own = self.settings
        if (checksum := checksumOf(options["model"])) is not None:
            isSameModel = checksum == self.report["model"]["checksum"]
        else:
            isSameModel = Path(options["model"]).name == Path(own["model"]).name
        ignored = ("model", *(() if own["geometry"] == "fan" else ("source_mm",)))
        compared = (name for name in IMAGE_OPTIONS if name not in ignored)
        return isSameModel and all(own[name] == options[name] for name in compared)

    def holds(self, image: str) -> bool:
        """Whether that volume and the input are still as they were, so that its figures hold."""
        node = self.images[image]
        if not all(map(_hasVoxels, (self.input, self.reference, node))):
            return False
        source, made = contentStamp(self.input), self._madeFrom
        slices = made["slices"] and tuple(made["slices"])
        return (
            stackHash(source, slices) == made["sha256"]
            and _liesOn(source, contentStamp(node), slices)
            and all(
                one.GetAttribute(CHECKSUM) in (None, voxelChecksum(contentStamp(one)))
                for one in {node, self.reference} - {self.input}
            )
        )

    @property
    def isCurrent(self) -> bool:
        return self.holds(FBP) and self.holds(STUDENT)

    def volumes(self, convert: Any = withoutPadding) -> Result:
        """The engine's form of this result, with a reference of just the slices that were run."""
        if not self.isCurrent:
            raise GloReDiError(
                _("A volume of this result has been changed or deleted. Run it again.")
            )
        reference = convert(self.reference)
        if self.reference is self.input:
            reference = reference.part(self._madeFrom["slices"])
        images = {key: convert(node) for key, node in self.images.items() if self.holds(key)}
        if any(image.voxels.shape != reference.voxels.shape for image in images.values()):
            raise GloReDiError(_("A volume of this result has been resized. Run it again."))
        return Result(reference, images, self.report)

    @property
    def _madeFrom(self) -> dict[str, Any]:
        """What the input node held. That is not what the report says was run if the result came
        from a folder, or if the input's padding was scanned as air."""
        if text := self.gloredi.GetAttribute(MADE_FROM):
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


def imageRole(key: str) -> str:
    return "GloReDi.fbp" if key == FBP else f"GloReDi.image.{key}"


def imageTitle(report: Report, image: str) -> str:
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
def stackHash(source: tuple[Any, ...], slices: Any) -> str | None:
    volume = _volume(source)
    return None if slices and slices[1] >= volume.slice_count else volume.stack(slices).sha256()


@lru_cache(maxsize=1024)
def _liesOn(source: tuple[Any, ...], image: tuple[Any, ...], slices: Any) -> bool:
    output = _volume(image)
    expected = _volume(source).with_stack(output.stack().hu, slices)
    return np.allclose(expected.affine, output.affine, atol=0.01)


@lru_cache(maxsize=1024)
def voxelChecksum(image: tuple[Any, ...]) -> str:
    return str(zlib.crc32(_volume(image).voxels.data))

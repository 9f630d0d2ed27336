"""The folder that readers get: coded images, the questions, and a place for the answers."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypedDict

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.reading.formats import chance, content_of, parsed
from gloredi.runtime.files import real_path

MANIFEST, QUESTIONS, IMAGES, ANSWERS = "reading.json", "questions.txt", "images", "answers"
VOXEL = np.dtype("<i2")
_PIECE_BYTES = 2**22
_JITTER = 0.25
"""In rounds. It keeps about half of the other patients between two images of one."""


class CodedImage(TypedDict):
    shape: list[int]
    spacing_mm: list[float]
    """Between slices, rows and columns."""
    crc32: int
    """Of its voxels, with which its file ends."""


def image_file(folder: Path, code: str) -> Path:
    return folder / IMAGES / f"{code}.nrrd"


def check_unseen(path: Path, what: str) -> None:
    """Refuses a place inside any study's folder."""
    for folder in (real_path(path), *real_path(path).parents):
        if (folder / MANIFEST).is_file() and (folder / IMAGES).is_dir():
            raise shown_to_readers(what, folder)


def shown_to_readers(what: str, folder: Path) -> GloReDiError:
    return GloReDiError(f"{what} would lie inside {folder}, which readers get. Choose elsewhere.")


@dataclass(frozen=True)
class Handout:
    folder: Path
    study: str
    window: str
    images: dict[str, CodedImage]
    groups: list[list[list[str]]]
    """The codes by patient, by case and by round."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            raise GloReDiError(
                f"{folder} holds no study to read. Choose the folder that has {MANIFEST} in it."
            )
        found = parsed(content_of(folder / MANIFEST), "study", folder / MANIFEST)
        return cls(folder, found["study"], found["window"], found["images"], found["groups"])

    def order_for(self, reader: str) -> list[str]:
        """Rounds in an order of the reader's own, each of which shows every case once.

        The patients take turns, which are blurred so that nobody can tell who comes next.
        """

        def draw(what: object) -> float:
            return chance(self.study, reader, what)

        rounds = sorted(range(len(self.groups[0][0])), key=draw)
        times = {}
        for turn, cases in enumerate(sorted(self.groups, key=draw)):
            codes = [case[one] for one in rounds for case in sorted(cases, key=draw)]
            for count, code in enumerate(codes):
                times[code] = (count + turn / len(self.groups) + _JITTER * draw(code)) / len(codes)
        return sorted(times, key=times.__getitem__)


class Loading:
    """An image's voxels, which can be fetched a piece at a time while a reader is busy."""

    def __init__(self, handout: Handout, code: str) -> None:
        self.code, self._path = code, image_file(handout.folder, code)
        self._voxels = np.empty(handout.images[code]["shape"], VOXEL)
        self._bytes = self._voxels.reshape(-1).view(np.uint8)
        self._wanted_crc, self._crc, self._done = handout.images[code]["crc32"], 0, 0
        self.has_failed = False

    def step(self, count: int = _PIECE_BYTES) -> bool:
        """Fetch that many bytes. False once there is nothing left to fetch."""
        piece = self._bytes[self._done : self._done + count].data
        if self.has_failed or not len(piece):
            return False
        try:
            with self._path.open("rb") as file:
                file.seek(self._done - len(self._bytes), os.SEEK_END)
                file.readinto(piece)
        except OSError:
            self.has_failed = True
        self._crc, self._done = zlib.crc32(piece, self._crc), self._done + len(piece)
        self.has_failed |= self._done == len(self._bytes) and self._crc != self._wanted_crc
        return True

    def voxels(self) -> np.ndarray:
        """Slices from feet to head, rows towards the back, columns towards the left."""
        self.step(len(self._bytes))
        if self.has_failed:
            raise GloReDiError(
                f"{self._path} is missing, incomplete or changed. Check that its drive is "
                "connected, or copy it again from the organiser."
            )
        return self._voxels

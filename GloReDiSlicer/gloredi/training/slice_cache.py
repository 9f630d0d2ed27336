"""Prepared training slices in one compressed file, which NumPy alone reads, a slice at a time."""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.runtime.files import atomic_file
from gloredi.training.recipe import Recipe

FORMAT_VERSION = 2
_INDEX = "gloredi-slices.json"


class Slice(NamedTuple):
    hu: np.ndarray
    """Square, int16, with square pixels."""
    pixel_mm: float
    patient: int
    """A number that only tells patients apart."""
    gap_mm: float = 0
    """From the slice before it in the file, if they are neighbours in one scan; else 0."""


def write_cache(path: Path, slices: Iterable[Slice], fingerprint: str = "") -> None:
    """`fingerprint` stands for the files that the slices came from."""
    entries = []
    with (
        atomic_file(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for number, (hu, pixel_mm, patient, gap_mm) in enumerate(slices):
            with archive.open(f"{number}.npy", "w") as member:
                np.save(member, hu)
            entries.append([len(hu), pixel_mm, patient, gap_mm])
        index = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint, "slices": entries}
        archive.writestr(_INDEX, json.dumps(index))


class SliceCache:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._archive = zipfile.ZipFile(path)
            index = json.loads(self._archive.read(_INDEX))
        except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise GloReDiError(f"{path} is not a file of prepared slices: {error}") from error
        if index["format_version"] > FORMAT_VERSION:
            raise GloReDiError(f"{path} was prepared by a newer GloReDi. Update GloReDi.")
        self.fingerprint: str = index["fingerprint"]
        entries = [[*entry, 0][:4] for entry in index["slices"]]  # version 1 knew no neighbours
        self.sides, self.pixels_mm, self.patients, self.gaps_mm = map(
            np.array, zip(*entries, strict=True)
        )
        self._runs = np.cumsum(self.gaps_mm == 0)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Another process opens the file for itself."""
        return SliceCache, (self._path,)

    def __len__(self) -> int:
        return len(self.sides)

    def __getitem__(self, number: int) -> Slice:
        try:
            with self._archive.open(f"{number}.npy") as member:
                hu = np.lib.format.read_array(member)
        except Exception as error:
            raise GloReDiError(
                f"{self._path} is damaged. Delete it to prepare it again."
            ) from error
        pixel_mm, gap_mm = float(self.pixels_mm[number]), float(self.gaps_mm[number])
        return Slice(hu, pixel_mm, int(self.patients[number]), gap_mm)

    def run_of(self, number: int) -> range:
        """The numbers of the adjacent slices among which this one lies."""
        return range(*np.searchsorted(self._runs, self._runs[number] + np.arange(2)))

    def in_runs(self, numbers: np.ndarray, length: int) -> np.ndarray:
        """Those of `numbers` that lie among at least `length` adjacent slices."""
        return numbers[np.bincount(self._runs)[self._runs[numbers]] >= length]

    def close(self) -> None:
        self._archive.close()

    def split(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the training and the validation slices, with no patient in both.

        It does not depend on a run's seed, so that fine-tuning keeps the same patients out.
        """
        patients = np.random.default_rng(0).permutation(np.unique(self.patients))
        if share > 0 and len(patients) < 2:
            raise GloReDiError(
                "Validation needs a second patient, and the usable scans seem to be of one. Give "
                "each patient their own DICOM ID or top folder, or use "
                f"{Recipe.mention('validation_share', 0)}."
            )
        count = min(int(np.ceil(share * len(patients))), len(patients) - 1)
        held_out = np.isin(self.patients, patients[:count])
        return np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def chances(self, numbers: np.ndarray) -> np.ndarray:
        """How likely each of these slices is to be drawn.

        A patient's share grows with the square root of their slices, and stops growing at 64:
        neighbouring slices teach much the same. Small crops count by their width.
        """
        _, patient, counts = np.unique(
            self.patients[numbers], return_inverse=True, return_counts=True
        )
        weights = (np.sqrt(counts.clip(max=64)) / counts)[patient] * self.sides[numbers].clip(
            max=512
        )
        return weights / weights.sum()

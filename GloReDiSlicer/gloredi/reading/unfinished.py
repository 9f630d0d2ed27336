"""A preparation's images until they are coded, kept so that it can be resumed."""

import json
import os
import secrets
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from typing import cast

from gloredi.errors import GloReDiError
from gloredi.io.cases import Case
from gloredi.io.folders import write_json
from gloredi.io.itk import write_nrrd
from gloredi.progress import Progress, part_of
from gloredi.reading import coding
from gloredi.reading.design import Design
from gloredi.reading.formats import Json, chance, content_of, digest, heading, parsed
from gloredi.reading.handout import CodedImage
from gloredi.reading.key import Key, KeyCase
from gloredi.reading.versions import Scans, Versions
from gloredi.runtime.files import atomic_file, flush_to_disk, writing

_PLAN = "plan.json"


class Unfinished:
    """Its folder lies beside the key, and is as secret."""

    def __init__(self, key: Path, scans: Scans, design: Design) -> None:
        self.folder = key.with_name(f"{key.stem}-unfinished")
        self._scans, self._design = scans, design
        path = self.folder / _PLAN
        plan = parsed(content_of(path), "plan", path) if path.exists() else {}
        # Only a run that was stopped between writing the key and the images may replace a key.
        if os.path.lexists(key) and not (plan and plan["study"].encode() in content_of(key)):
            raise GloReDiError(
                f"{key} exists, and a key is never replaced: its study could not be unblinded. "
                "Choose another name."
            )
        if not plan and any(self.folder.glob("[!.]*")):
            raise GloReDiError(f"{self.folder} is in the way. Choose another name for the key.")
        self._secret = plan.get("secret") or new_secret()
        self._study = digest(self._secret)[:16]

    def check_room(self, cases: list[Case]) -> None:
        """Refuses lesions that fit nowhere, before hours are spent on the images."""
        is_any_usable, design = False, self._design
        for case in cases:
            with suppress(GloReDiError):
                if self._versions(case, gets_lesion=True).lesions:
                    return
                is_any_usable = True
        if is_any_usable:
            raise GloReDiError(
                f"No case has room for a lesion of {design.diameter:g} mm. It must span two "
                f"pixels, and fit in even tissue of {design.tissue[0]:g} to {design.tissue[1]:g} "
                f"HU. Use {Design.mention('diameter')} or {Design.mention('tissue')} to set these."
            )

    def _versions(self, case: Case, gets_lesion: bool) -> Versions:
        versions = Versions(case.read(), self._scans)
        if gets_lesion:
            versions.insert_lesion(self._design, coding.generator(self._secret, case.name))
        return versions

    def make_all(self, cases: list[Case], progress: Progress) -> tuple[dict[str, Json], list[str]]:
        """Records by the cases' names, and a line for each that is left out.

        The cases come in a random order, and get lesions until their share is reached.
        """
        with atomic_file(self.folder / _PLAN) as file:
            write_json(file, heading("plan", self._study) | {"secret": self._secret})
        self.folder.chmod(0o700)
        made: dict[str, Json] = {}
        left_out = []
        wanted = self._design.lesions and max(1, round(self._design.lesions * len(cases)))
        for done, case in enumerate(sorted(cases, key=lambda one: chance(self._secret, one.name))):
            has = sum(bool(record["lesions"]) for record in made.values())
            part = part_of(progress, done, len(cases), f"case {done + 1} of {len(cases)}")
            try:
                made[case.name] = self._made(case, has < wanted, part)
            except _Unusable as error:
                left_out.append(f"{case.name}: {error}")
        return made, sorted(left_out)

    def discard(self) -> None:
        (self.folder / _PLAN).unlink()  # and with it the right to replace the key
        shutil.rmtree(self.folder, ignore_errors=True)

    def _file(self, case: Case, ending: str) -> Path:
        return self.folder / f"{digest(case.name)[:16]}{ending}"

    def _made(self, case: Case, gets_lesion: bool, progress: Progress) -> Json:
        progress(0, 1, "")
        design, path = self._design, self._file(case, ".json")
        lesion = gets_lesion and [design.diameter, design.contrast, design.tissue]
        stamp = digest(case.fingerprint(), self._scans.described(), lesion)
        if path.exists() and (record := json.loads(content_of(path)))["stamp"] == stamp:
            return record
        path.unlink(missing_ok=True)
        checksums = {}
        with writing(self.folder):
            try:
                versions = self._versions(case, gets_lesion)
                for number, image in versions.made(progress):
                    write_nrrd(image, self._file(case, f"-{number}.nrrd"))
                    flush_to_disk(self._file(case, f"-{number}.nrrd"))
                    checksums[number] = zlib.crc32(image.voxels.data)
            except GloReDiError as error:
                raise _Unusable(error) from error
        image_form = {"shape": versions.shape, "spacing_mm": versions.spacing_mm}
        record = {
            "stamp": stamp,
            "grid": versions.grid,
            "lesions": versions.lesions,
            "images": [image_form | {"crc32": checksums[number]} for number in sorted(checksums)],
        }
        with atomic_file(path) as file:
            write_json(file, record)
        return record

    def coded(
        self, cases: list[Case], made: dict[str, Json]
    ) -> tuple[Key, dict[str, tuple[Path, CodedImage]]]:
        """The key, and each code's file."""
        key = Key(
            study=self._study,
            secret=self._secret,
            design=self._design.recorded(),
            conditions=self._scans.described(),
            cases=[],
        )
        patients: dict[str, int] = {}
        images = {}
        drawn = coding.draw_codes(self._secret, len(cases), len(key["conditions"]))
        for case, codes in zip(cases, drawn, strict=True):
            record = made[case.name]
            key["cases"].append(
                KeyCase(
                    name=case.name,
                    patient=patients.setdefault(case.patient, len(patients) + 1),
                    codes=codes,
                    grid=record["grid"],
                    lesions=record["lesions"],
                )
            )
            for number, (code, image) in enumerate(zip(codes, record["images"], strict=True)):
                images[code] = self._file(case, f"-{number}.nrrd"), cast(CodedImage, image)
        return key, images


class _Unusable(Exception):
    """A refusal of one case, which the others outlive."""


def new_secret() -> str:
    """Not from the scans' seed, which has a default that anyone can look up."""
    return secrets.token_hex(16)

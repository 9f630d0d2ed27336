"""From a folder of cases to a folder for readers, and its key."""

import json
import secrets
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from gloredi.errors import GloReDiError
from gloredi.io.cases import Case, find_cases
from gloredi.io.folders import claimed, write_json
from gloredi.progress import Progress, part_of, silent
from gloredi.reading import coding
from gloredi.reading.conditions import Wanted, conditions_of
from gloredi.reading.design import Design, split_options
from gloredi.reading.formats import Json, chance, content_of, digest, heading, parsed
from gloredi.reading.handout import CodedImage, check_unseen, shown_to_readers
from gloredi.reading.key import Key, KeyCase
from gloredi.reading.questions import USUAL_QUESTIONS, read_questions
from gloredi.runtime.files import atomic_file, flush_to_disk, writing

if TYPE_CHECKING:
    from gloredi.reading.versions import Scans

MAX_CASES = 2000
_PLAN = "plan.json"


class Prepared(NamedTuple):
    summary: str
    left_out: list[str]
    """A line for each case that could not be used."""


def prepare_reading(
    cases: str | Path,
    output: str | Path,
    key: str | Path,
    conditions: Sequence[Wanted],
    progress: Progress = silent,
    **options: Any,
) -> Prepared:
    """`options` are those of `Design`, and the settings that the conditions share.

    A call that was stopped goes on from its last finished case when it is repeated.
    """
    root, output, key = (Path(one).expanduser().absolute() for one in (cases, output, key))
    shared, design = split_options(**options)
    wanted = conditions_of(conditions, shared)
    questions = USUAL_QUESTIONS
    if design.questions:
        questions = read_questions(Path(design.questions).expanduser())
    _check_places(root, output, key)
    from gloredi.reading.versions import Scans

    scans = Scans(wanted)
    with claimed(output, coding.NAMES, True), claimed(key.parent, [key.name], True):
        work = _Work(key, scans, design)
        found = find_cases(root, skip=work.folder)
        if len(found) > MAX_CASES:
            raise GloReDiError(f"{root} holds {len(found)} cases. Choose at most {MAX_CASES}.")
        made, left_out = work.make_all(found, progress)
        if not made:
            shutil.rmtree(work.folder)
            raise GloReDiError(f"No case in {root} can be used. {left_out[0]}")
        if design.lesions and not any(record["lesions"] for record in made.values()):
            shutil.rmtree(work.folder)
            raise GloReDiError(
                f"No case has room for a lesion of {design.diameter:g} mm in even tissue of "
                f"{design.tissue[0]:g} to {design.tissue[1]:g} HU. Use {Design.mention('diameter')}"
                f" to make it smaller, or {Design.mention('tissue')} to choose other tissue."
            )
        content, images = work.coded([case for case in found if case.name in made], made)
        with atomic_file(key) as file:  # first, as images without their key would be worthless
            file.touch(0o600)
            write_json(file, heading("key", content["study"]) | content)
        coding.write_handout(output, content, questions, images, progress)
        shutil.rmtree(work.folder, ignore_errors=True)
    return Prepared(_summary(content, design), left_out)


def _check_places(root: Path, output: Path, key: Path) -> None:
    if key.suffix.lower() != ".json":
        raise GloReDiError(f"The key's name must end in .json, and {key.name} does not.")
    if key.resolve().is_relative_to(output.resolve()):
        raise shown_to_readers("The key", output)
    check_unseen(key, "The key")
    if output.resolve().is_relative_to(root.resolve()):
        raise GloReDiError(f"The readers' folder lies among the cases in {root}. Choose another.")
    if output.is_dir() and any(not path.name.startswith(".") for path in output.iterdir()):
        raise GloReDiError(
            f"{output} is not empty, and readers would get all that it holds. Choose a new folder."
        )


class _Work:
    """The images until they are coded. Their folder lies beside the key, and is as secret."""

    def __init__(self, key: Path, scans: "Scans", design: Design) -> None:
        self.folder = key.with_name(f"{key.stem}-unfinished")
        self._scans, self._design = scans, design
        path = self.folder / _PLAN
        plan = parsed(content_of(path), "plan", path) if path.exists() else {}
        # Only a run that was stopped between writing the key and the images may replace a key.
        if key.exists() and not (plan and plan["study"].encode() in content_of(key)):
            raise GloReDiError(
                f"{key} exists, and a key is never replaced: its study could not be unblinded. "
                "Choose another name."
            )
        if not plan and any(self.folder.glob("[!.]*")):
            raise GloReDiError(f"{self.folder} is in the way. Choose another name for the key.")
        self._plan = plan or heading("plan", secrets.token_hex(8)) | {"secret": new_secret()}
        self._secret = self._plan["secret"]

    def make_all(self, cases: list[Case], progress: Progress) -> tuple[dict[str, Json], list[str]]:
        """Records by the cases' names, and a line for each that is left out.

        The cases come in a random order, and get lesions until their share is reached.
        """
        with atomic_file(self.folder / _PLAN) as file:
            write_json(file, self._plan)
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

    def _file(self, case: Case, ending: str) -> Path:
        return self.folder / f"{digest(case.name)[:16]}{ending}"

    def _made(self, case: Case, gets_lesion: bool, progress: Progress) -> Json:
        from gloredi.io.itk import write_nrrd
        from gloredi.reading.versions import Versions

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
                versions = Versions(case.read(), self._scans)
                if gets_lesion:
                    versions.insert_lesion(design, coding.generator(self._secret, case.name))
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
            study=self._plan["study"],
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


def _summary(key: Key, design: Design) -> str:
    cases, conditions = key["cases"], len(key["conditions"])
    patients = len({case["patient"] for case in cases})
    text = (
        f"Prepared {len(cases) * conditions} images: {len(cases)} cases of {patients} patients, "
        f"in {conditions} conditions."
    )
    if design.lesions:
        text += f" {sum(bool(case['lesions']) for case in cases)} of the cases have a lesion."
    if patients < 10:
        text += " With so few patients, readers will recognise them from round to round."
    return text

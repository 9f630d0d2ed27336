"""From a folder of cases to a folder for readers, and its key."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gloredi.errors import GloReDiError
from gloredi.io.cases import find_cases
from gloredi.io.folders import claimed, write_json
from gloredi.progress import Progress, silent
from gloredi.reading import coding
from gloredi.reading.conditions import Wanted, conditions_of
from gloredi.reading.design import Design, split_options
from gloredi.reading.formats import heading
from gloredi.reading.handout import check_unseen, shown_to_readers
from gloredi.reading.key import Key
from gloredi.reading.questions import USUAL_QUESTIONS, read_questions
from gloredi.reading.unfinished import Unfinished
from gloredi.reading.versions import Scans
from gloredi.runtime.files import atomic_file, real_path, user_path

MAX_CASES = 2000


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
    root, output, key = (user_path(one).absolute() for one in (cases, output, key))
    shared, design = split_options(**options)
    wanted = conditions_of(conditions, shared)
    questions = USUAL_QUESTIONS
    if design.questions:
        questions = read_questions(user_path(design.questions))
    _check_places(root, output, key)
    scans = Scans(wanted)
    with claimed(output, coding.NAMES, True), claimed(key.parent, [key.name], True):
        work = Unfinished(key, scans, design)
        found = find_cases(root, skip=work.folder)
        if len(found) > MAX_CASES:
            raise GloReDiError(f"{root} holds {len(found)} cases. Choose at most {MAX_CASES}.")
        if design.lesions:
            work.check_room(found)
        made, left_out = work.make_all(found, progress)
        if not made:
            work.discard()
            raise GloReDiError(f"No case in {root} can be used. {left_out[0]}")
        content, images = work.coded([case for case in found if case.name in made], made)
        with atomic_file(key) as file:  # first, as images without their key would be worthless
            file.touch(0o600)
            write_json(file, heading("key", content["study"]) | content)
        coding.write_handout(output, content, questions, images, progress)
        work.discard()
    return Prepared(_summary(content, design), left_out)


def _check_places(root: Path, output: Path, key: Path) -> None:
    if key.suffix.lower() != ".json":
        raise GloReDiError(f"The key's name must end in .json, and {key.name} does not.")
    if real_path(key).is_relative_to(real_path(output)):
        raise shown_to_readers("The key", output)
    check_unseen(key, "The key")
    if real_path(output).is_relative_to(real_path(root)):
        raise GloReDiError(f"The readers' folder lies among the cases in {root}. Choose another.")
    if output.is_dir() and any(not path.name.startswith(".") for path in output.iterdir()):
        raise GloReDiError(
            f"{output} is not empty, and readers would get all that it holds. Choose a new folder."
        )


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

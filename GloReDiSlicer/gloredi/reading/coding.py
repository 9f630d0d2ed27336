"""Giving the images their codes, and writing the readers' folder so that it tells nothing."""

import os
import shutil
from collections.abc import Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from gloredi.io.folders import staged, write_json
from gloredi.progress import Progress
from gloredi.reading.formats import digest, heading
from gloredi.reading.handout import ANSWERS, IMAGES, MANIFEST, QUESTIONS, CodedImage, image_file
from gloredi.reading.key import Key, KeyCase
from gloredi.reading.questions import Question, questions_text
from gloredi.runtime.files import flush_to_disk

NAMES = (IMAGES, ANSWERS, QUESTIONS, MANIFEST)
_LETTERS, _LENGTH = "bghjkmqswxz", 12
"""They spell no word, no method's name, and nothing that a spreadsheet takes for a number."""
_TIME = 946_728_000
"""Of every file: noon on 1 January 2000."""


def generator(secret: str, *purpose: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(secret, *purpose), 16))


def draw_codes(secret: str, cases: int, conditions: int) -> list[list[str]]:
    base = len(_LETTERS)
    numbers = generator(secret, "codes").choice(base**_LENGTH, (cases, conditions), replace=False)
    return [
        ["".join(_LETTERS[number // base**n % base] for n in range(_LENGTH)) for number in row]
        for row in numbers.tolist()
    ]


def in_rounds(cases: Sequence[KeyCase], secret: str) -> list[list[list[str]]]:
    """`Handout.groups`. Every round has each condition equally often, as nearly as may be.

    So neither practice nor a remembered finding favours a condition. The cases are dealt into
    Latin squares, each shuffled on its own, so that one case's order tells nothing of another's.
    """
    rng, count = generator(secret, "rounds"), len(cases[0]["codes"])
    dealt = sorted(rng.permutation(len(cases)).tolist(), key=lambda n: not cases[n]["lesions"])
    groups: dict[int, list[list[str]]] = {}
    for square in batched(dealt, count):
        conditions, rounds, rows = (rng.permutation(count) for _ in range(3))
        for row, number in zip(rows, square, strict=False):
            codes = [cases[number]["codes"][one] for one in conditions[(rounds + row) % count]]
            groups.setdefault(cases[number]["patient"], []).append(codes)
    return sorted(sorted(group) for group in groups.values())


def write_handout(
    folder: Path,
    key: Key,
    questions: Sequence[Question],
    images: Mapping[str, tuple[Path, CodedImage]],
    progress: Progress,
) -> None:
    """`images` are copied, in the order of their codes.

    Moved, they would keep their times of creation and their numbers in the file system, which
    follow the cases and the conditions.
    """
    codes = sorted(images)
    manifest: dict[str, Any] = heading("study", key["study"]) | {
        "window": key["design"]["window"],
        "images": {code: images[code][1] for code in codes},
        "groups": in_rounds(key["cases"], key["secret"]),
    }
    with staged(folder, NAMES) as stage:
        for name in (IMAGES, ANSWERS):
            (stage / name).mkdir()
        for done, code in enumerate(codes):
            progress(done, len(codes), "writing the readers' folder")
            shutil.copyfile(images[code][0], image_file(stage, code))
            flush_to_disk(image_file(stage, code))
            os.utime(image_file(stage, code), (_TIME, _TIME))
        (stage / QUESTIONS).write_text(questions_text(questions), encoding="utf-8")
        write_json(stage / MANIFEST, manifest)

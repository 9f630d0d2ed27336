"""Small blinded readings, and what must never reach a reader."""

import json
import re

from gloredi.reading.session import Session
from support.phantoms import save, small_ct

PATIENTS = ["Abernathy", "Bellweather", "Castellanos", "Dunleavy"]
CONDITIONS = ["reference", "fbp:18", "gloredi-dc:36"]
TELLING = re.compile(
    "|".join(["reference", "fbp", "gloredi-dc", "student", r"\d+.views", "photons", *PATIENTS]),
    re.IGNORECASE,
)


def save_cases(folder, count=3, slices=3, size=64):
    for number, name in enumerate(PATIENTS[:count]):
        save(small_ct(slices, size, seed=number), folder / name / "ct.nrrd")
    return folder


def unblinded_codes(key_file):
    """The case and the condition's number, by code."""
    cases = json.loads(key_file.read_text())["cases"]
    return {code: (case, number) for case in cases for number, code in enumerate(case["codes"])}


def read_through(study, name, rate, count=None):
    """Made-up ratings: `rate` gets the session, and returns one for each question."""
    session = Session(study, name)
    for _ in session.order[session.position :][:count]:
        for question, rating in enumerate(rate(session)):
            session.rate(question, rating)
        session.next()
    return session

"""Which of the stacks that a survey found is the scan, and what that leaves out."""

from dataclasses import replace
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.dicom_series import Survey
from gloredi.io.dicom_stacks import Series, by_grid
from gloredi.settings import SERIES

_MERGED = "The series' {} stacks were merged by position, as asked."


def main_stacks(series: list[Series]) -> list[Series]:
    """Beside a real stack, a patient's images of one position are previews or bolus tracking."""
    scanned = {one.patient for one in series if len(one.places) > 1}
    return [one for one in series if len(one.places) > 1 or one.patient not in scanned]


def choose(found: Survey, uid: str | None, place: Path) -> Series:
    candidates = main_stacks(found.series)
    whole = _interleaved(candidates, uid)
    if whole and uid == whole.uid:
        return checked(found, whole)
    if uid is not None:
        parts = [part for one in found.series for part in one.parts if part.uid == uid]
        candidates = [one for one in found.series if uid in (one.uid, one.uid.partition("#")[0])]
        candidates = main_stacks(candidates) or parts
    if len(candidates) == 1:
        chosen = candidates[0]
        if chosen.doubt and uid != chosen.uid:
            raise GloReDiError(
                f"{chosen.doubt} Export the series again, or use {SERIES.mention(chosen.uid)} to "
                "go without that slice."
            )
        return checked(found, replace(chosen, doubt=None))
    if found.series:
        problem = "several CT series" if candidates else f"no CT series {uid}"
        listing = "".join(f"\n  {one}" for one in candidates or found.series)
        if whole:
            listing += (
                f"\nThey share no position. If they are one scan, use {SERIES.mention(whole.uid)}."
            )
        raise GloReDiError(
            f"{place} holds {problem}. Use {SERIES.mention()} to choose one:{listing}"
        )
    found.check_whole(None)
    if found.other_modalities:
        modalities = ", ".join(sorted(found.other_modalities))
        raise GloReDiError(f"{place} holds DICOM of the modality {modalities}, but no CT slices.")
    for file, fault in found.strangers.items():
        raise GloReDiError(f"{place} holds no CT slices, and {file} {fault}.")
    raise GloReDiError(
        f"{place} holds no CT slices. Give a NRRD, NIfTI or MetaImage file, or CT in DICOM that "
        "is more than a localizer."
    )


def _interleaved(stacks: list[Series], uid: str | None) -> Series | None:
    """One series' stacks as one, if only their tags part them and not their positions."""
    shared = (uid or stacks[0].uid).partition("#")[0] if stacks else ""
    own = [one for one in stacks if one.uid.startswith(f"{shared}#")]
    if len(own) < 2 or len({one.patient for one in own}) > 1:
        return None
    notes = (*dict.fromkeys(note for one in own for note in one.notes), _MERGED.format(len(own)))
    whole = Series([frame for one in own for frame in one.frames], f"{shared}#all", notes=notes)
    whole.doubt = next((one.doubt for one in own if one.doubt), None)
    return None if whole.repeats or len(by_grid(whole.frames)) > 1 else whole


def checked(found: Survey, series: Series) -> Series:
    """Refused if it may lack a slice, and else with notes on all that was passed over."""
    found.check_whole(series)
    if series.doubt:
        raise GloReDiError(f"{series.doubt} Export the series again, or remove that file.")
    main = {id(one) for one in main_stacks(found.series)}
    lone = [one for one in found.series if id(one) not in main and one.uid != series.uid]
    uids = {frame.source.uid for frame in series.frames} - {""}
    counts = {
        "CT images that are part of no stack, such as previews or bolus tracking": sum(
            len(one.frames) for one in lone if one.patient == series.patient
        ),
        "images of this series that are no CT slices, such as localizers": sum(
            found.passed_over[uid] for uid in uids
        ),
        "files that cannot be read as DICOM": len(found.strangers),
        "damaged files of other series": len(found.damaged),
    }
    notes = [f"Left out {what}: {count}." for what, count in counts.items() if count]
    if series.label and "#" in series.uid:
        notes.append(f"Of its series, this stack is {series.label}.")
    if series.parts and series.parts[0].uid:
        notes.append(f"For one pass alone, add #1 to #{len(series.parts)} to the series' UID.")
    return replace(series, notes=(*series.notes, *notes))

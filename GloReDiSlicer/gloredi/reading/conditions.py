"""The conditions of a reading: the reference, or a method on a scan."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gloredi.errors import GloReDiError
from gloredi.options import Flag, Number, Whole, check_names
from gloredi.report import REFERENCE, STUDENT, method_titles
from gloredi.settings import Acquisition, Settings

MAX_CONDITIONS = 16
EXAMPLE = "reference fbp:72 gloredi-dc:72 gloredi-dc:36,stagger"
_VARIED = (*Acquisition.declared(), "filter")
"""What may differ between conditions. The images' grid may not, as it would tell them apart."""
_WRITTEN = re.compile(r"(.+?)(?::\s*(\d+))?((?:\s*,\s*[a-z_-]+(?:\s*=[^,]*)?)*)")

type Wanted = str | Mapping[str, Any]
"""As in "fbp:72,filter=hann", or `{"model": "fbp", "views": 72, "filter": "hann"}`."""


class Condition(NamedTuple):
    title: str
    settings: Settings | None
    """Its method is their `model`. The reference has none."""


def keywords_of(wanted: Wanted) -> dict[str, Any]:
    """A condition's own settings, among them its `model`."""
    if isinstance(wanted, Mapping):
        keywords = {"model": Settings.model, **wanted}
    elif isinstance(wanted, str) and (written := _WRITTEN.fullmatch(wanted.strip().rstrip(",;"))):
        model, views, rest = written.groups()
        keywords = {"model": model.lower() if model.lower() in (REFERENCE, "fbp") else model}
        keywords |= {"views": int(views)} if views else {}
        for part in rest.split(",")[1:]:
            name, _, text = (word.strip() for word in part.partition("="))
            name = name.replace("-", "_")
            check_names([name], _VARIED)
            keywords[name] = _value(name, text)
    else:
        raise GloReDiError(f"{wanted!r} is no condition. Write them as in: {EXAMPLE}")
    check_names(keywords, ["model", *_VARIED])
    if keywords["model"] == REFERENCE and len(keywords) > 1:
        raise GloReDiError("The reference is the scan as it is. Give it no views or settings.")
    return keywords


def _value(name: str, text: str) -> Any:
    """Text that is not of the setting's kind stays text, for the setting to refuse."""
    kind = Settings.declared()[name].kind
    if isinstance(kind, Flag):
        return {"": True, "true": True, "false": False}.get(text.lower(), text)
    try:
        if isinstance(kind, Number):
            return None if text.lower() == "none" else float(text)
        return int(text) if isinstance(kind, Whole) else text
    except ValueError:
        return text


def conditions_of(wanted: Sequence[Wanted], shared: Settings) -> list[Condition]:
    """Each title names what sets its condition apart."""
    count = 1 if isinstance(wanted, str) else len(wanted)
    if not 2 <= count <= MAX_CONDITIONS:
        raise GloReDiError(
            f"A reading compares a list of 2 to {MAX_CONDITIONS} conditions, not {count}. "
            f"For example: {EXAMPLE}"
        )
    each = [
        None if own["model"] == REFERENCE else replace(shared, **own)
        for own in map(keywords_of, wanted)
    ]
    scans = [one for one in each if one is not None]
    varied = [name for name in Acquisition.declared() if len({getattr(s, name) for s in scans}) > 1]
    titles = ["Reference" if one is None else _title(one, varied) for one in each]
    for title, one in zip(titles, each, strict=True):
        if each.count(one) > 1:
            raise GloReDiError(f'"{title}" is listed twice. Leave one out, or change it.')
    return [
        Condition(f"{title} ({number})" if titles.count(title) > 1 else title, one)
        for number, (title, one) in enumerate(zip(titles, each, strict=True), 1)
    ]


def _title(settings: Settings, varied: Sequence[str]) -> str:
    method = method_titles(settings)["fbp" if settings.model == "fbp" else STUDENT]
    parts = [method, f"{settings.views}{' staggered' * settings.stagger} views"]
    for name in varied:
        if name not in ("views", "stagger"):
            value = getattr(settings, name)
            shown = f"{value:g}" if isinstance(value, float) else str(value).lower()
            parts.append(f"{name.replace('_', ' ')} {shown}")
    return ", ".join(parts)

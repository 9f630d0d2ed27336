"""A control for any declared option, chosen by the kind of its values."""

import math
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.options import Choice, Flag, Number, Option, Several, Whole
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.form import Form


def _choiceTitles() -> dict[str, str]:
    """A choice that is not here goes by its own name."""
    return {
        "auto": _("Automatic"),
        "parallel": _("Parallel, 180°"),
        "fan": _("Fan, 360°"),
        "paper": _("The paper's narrow fan, 360°"),
        "cpu": "CPU",
        "cuda": "CUDA",
        "tomopy": "TomoPy",
        "builtin": _("Built-in"),
    }


def tipOf(option: Option) -> str:
    return _(option.help[0].upper() + option.help[1:] + ".")


def _parse(kind: Any, text: str) -> Any:
    """What is no value of its kind stays text, which the option refuses in its own words."""
    if text.lower() == "none" and getattr(kind, "or_none", False):
        return None
    if isinstance(kind, Several):
        return [_parse(kind.kind, word) for word in text.split()]
    if not isinstance(kind, Whole | Number):
        return text
    try:
        number = int(text) if isinstance(kind, Whole) else float(text)
    except ValueError:
        return text
    return number if math.isfinite(number) else text


def _spell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_spell, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "none" if value is None else str(value)


def optionControl(bound: Form, option: Option) -> Any:
    """It is bound to the parameter of the option's name."""
    name, kind, tip = option.name, option.kind, tipOf(option)
    if isinstance(kind, Flag):
        return bound.flag(name, controls.checkBox(name, _(option.title), tip))
    if isinstance(kind, Choice) and option.default is not None:
        titles = _choiceTitles()
        items = [(titles.get(choice, choice.capitalize()), choice) for choice in kind.choices]
        return bound.choice(name, controls.choice(name, tip, items))
    if isinstance(kind, Whole) and option.default is not None:
        return bound.number(name, controls.spinBox(name, tip, kind.low, kind.high))
    edit = controls.named(qt.QLineEdit(), name, tip)
    edit.setPlaceholderText(_("Automatic") if option.default is None else _spell(option.default))
    return bound.typed(
        name,
        edit,
        lambda text: _parse(kind, text.strip()) if text.strip() else option.default,
        lambda value: "" if value is None and option.default is None else _spell(value),
    )


def addOptionRow(form: Any, bound: Form, option: Option) -> Any:
    """Returns the control."""
    control = optionControl(bound, option)
    if isinstance(option.kind, Flag):
        form.addRow(control)
    else:
        unit = _(" (mm)") if option.name.endswith("_mm") else ""
        form.addRow(f"{_(option.title)}{unit}:", control)
    return control

"""Titles that tell results apart: the method, the views, and each setting that is not the usual."""

from typing import Any

from slicer.i18n import tr as _

from gloredi.options import Flag
from gloredi.settings import Settings

_SAID_ELSEWHERE = ("views", "stagger", "model", "also", "filter", "own_photons")


def _phrase(name: str, value: Any) -> str:
    if name == "photons":
        count = f"{value:.3g}".replace("e+0", "e").replace("e+", "e") if value else ""
        return _("{count} photons").format(count=count) if value else _("no noise")
    if name == "geometry":
        return value
    if name == "slices":
        return _("slices {0}-{1}").format(*value)
    declared = Settings.declared()[name]
    words = (declared.title or name).lower()
    if isinstance(declared.kind, Flag):
        return words if value else _("not {setting}").format(setting=words)
    return f"{words} {value:g}" if isinstance(value, float) else f"{words} {value}"


def scanTitle(options: dict[str, Any]) -> str:
    """As in "72 staggered views, 1e5 photons". An option that is absent has its default."""
    views = _("{count} staggered views") if options.get("stagger") else _("{count} views")
    phrases = [views.format(count=options["views"])]
    for name, declared in Settings.declared().items():
        value = options.get(name, declared.default)
        isIdle = name == "source_mm" and options.get("geometry") != "fan"
        isSaid = name in _SAID_ELSEWHERE or not declared.decides_result or isIdle
        if not isSaid and value != declared.default:
            phrases.append(_phrase(name, value))
    return ", ".join(phrases)

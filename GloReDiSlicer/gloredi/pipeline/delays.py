"""Telling the user of a long wait before it begins."""

from collections.abc import Iterable

from gloredi.ct.gridding import is_gridded
from gloredi.ct.scanner import Scanner
from gloredi.methods.protocol import Method
from gloredi.methods.total_variation import TotalVariation

SLOW = "a scan this large or with so few symmetries can take minutes for each slice"
_PAIRS_IN_A_MINUTE = 4e9
"""Of a view and a pixel, which two cores project and back-project without a stored matrix."""
_FITTING_PAIRS, _STORED_SHARE = 5e7, 0.2
"""The matrices of so many stay in memory, and then take this share of the time."""
_USUAL_ROUNDS = 8


def is_slow(scanner: Scanner, methods: Iterable[Method]) -> bool:
    """Whether one slice can take a minute on a small computer."""
    geometry = scanner.geometry.turned(scanner.stagger_rad)
    views, size = geometry.views, geometry.size
    pairs = views * size**2 * (1 + geometry.is_fan / 2) / len(geometry.symmetries)
    if is_gridded(geometry):
        pairs = size * (6 * views + 5 * size)  # as many as would take its time
    elif pairs < _FITTING_PAIRS:
        pairs *= _STORED_SHARE
    rounds = (one.rounds if isinstance(one, TotalVariation) else _USUAL_ROUNDS for one in methods)
    return pairs * max(rounds) > _PAIRS_IN_A_MINUTE

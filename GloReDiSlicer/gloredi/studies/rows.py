"""What the studies' rows share: their doses, their intervals, and their places in a picture."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gloredi.ct.dose import dose_of, estimate_photons, own_dose_text, share_text
from gloredi.io.sheets import Sheet, colour_of, curve
from gloredi.report import REFERENCE, Dose
from gloredi.settings import Settings
from gloredi.volume import Volume

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Row = dict[str, Any]
DOSE_TITLE = "Dose (%)"


class OwnDose:
    """A volume's own dose, estimated once, of which each simulated scan is a share."""

    def __init__(self, volume: Volume, settings: Settings) -> None:
        self._volume = volume
        self._estimate = None if settings.own_photons else estimate_photons(volume)
        dose = self.of(settings)
        self.record = {"own_photons": dose["own_photons"], "estimated": dose["estimated"]}
        self.text = own_dose_text(dose)
        self.note = f"{self.text} " if dose["own_photons"] else ""
        """For a picture's footer, where a remedy is of no use."""

    def of(self, settings: Settings) -> Dose:
        return dose_of(self._volume, settings, self._estimate)

    def share(self, settings: Settings) -> float | None:
        return self.of(settings)["share"]


def dose_caption(share: float | None) -> str:
    """To end a picture's caption."""
    return "" if share is None else f", dose {share_text(share)}"


def interval_cell(interval: Sequence[float] | None, digits: int, scale: float = 1) -> str:
    if interval is None:
        return ""
    low, high = (f"{scale * end:.{digits}f}" for end in interval)
    return f"({low} to {high})"


def tiles_of(rows: list[Row], named: dict[str, str]) -> Iterator[tuple[int, int, str]]:
    """For the reference's row and then each view count's: its line, column and title."""
    yield 0, 0, named[REFERENCE]
    for number, row in enumerate(rows[1:]):
        column, line = divmod(number, len(named) - 1)
        yield line, column + 1, f"{named[row['method']]}, {row['views']} views"


def plot_rows(
    sheet: Sheet,
    cell: tuple[int, int],
    title: str,
    rows: list[Row],
    named: dict[str, str],
    figure: str,
    scale: float = 1,
) -> "Axes":
    """Each method's `figure` and its interval against the views, below the reference's."""
    plot = sheet.plot(*cell, "Views", title)
    plot.axhline(scale * rows[0][figure], color="#a0a0a0", ls="--", label=named[REFERENCE])
    plot.axhline(0, color="#383838")
    for number, key in enumerate(list(named)[1:]):
        own = [row for row in rows if row["method"] == key]
        ends = [row[f"{figure}_interval"] for row in own]
        curve(
            plot,
            [row["views"] for row in own],
            [scale * row[figure] for row in own],
            colour_of(number),
            named[key],
            [pair and np.multiply(scale, pair).tolist() for pair in ends],
        )
    return plot

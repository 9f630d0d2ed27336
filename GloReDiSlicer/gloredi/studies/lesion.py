"""Whether a lesion that we put in can still be seen, and how much of its contrast survives."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from gloredi.ct.dose import share_percent, share_text
from gloredi.errors import GloReDiError
from gloredi.io.sheets import Sheet
from gloredi.options import Number, Text, Whole, option, same_as
from gloredi.progress import Progress, part_of
from gloredi.report import REFERENCE, Table
from gloredi.studies.base import Findings, Study
from gloredi.studies.grid import Grid
from gloredi.studies.observer import LEAST_PLACES
from gloredi.studies.parameters import Placed
from gloredi.studies.regions import MAX_LABELS
from gloredi.studies.rows import (
    DOSE_TITLE,
    OwnDose,
    Row,
    dose_caption,
    interval_cell,
    plot_rows,
    tiles_of,
)
from gloredi.studies.sites import Segment, find_sites
from gloredi.studies.slabs import neighbours_note
from gloredi.studies.trials import Trials
from gloredi.volume import Volume
from gloredi.windows import WINDOW

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine


@dataclass(frozen=True)
class LabelMap(Text):
    """A file's path, or a `Volume`."""

    def check(self, name: str, value: Any) -> Any:
        return value if isinstance(value, Volume) else super().check(name, value)


@dataclass(frozen=True)
class Parameters(Placed):
    window: str = same_as(replace(WINDOW, default="abdomen"))
    diameter: float = option(12.0, Number(0.01, 200), "in mm", title="Diameter", metavar="MM")
    contrast: float = option(
        -50.0, Number(-5000, 5000), "in HU; negative is darker", title="Contrast", metavar="HU"
    )
    keep: float = option(
        70.0,
        Number(1, 100),
        "the share of the reference's d' that counts as enough",
        title="Keep",
        metavar="PERCENT",
    )
    segment: Any = option(
        None,
        LabelMap(),
        "repeat the lesion inside this, and not in the organ around the point",
        title="Inside the region",
        metavar="LABELMAP",
    )
    label: int | None = option(
        None, Whole(1, MAX_LABELS - 1), "the segment's value in the label map; by default any but 0"
    )
    places: int = option(128, Whole(LEAST_PLACES, 1024), "the most places to repeat the lesion at")
    repeats: int = option(2, Whole(1, 32), "the draws of the noise at each place")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.segment is None or self.ras or self.lps:
            self.check_point("place the lesion")
        if self.segment is None and self.label:
            raise GloReDiError(f"A label is one of a label map. Use {self.mention('segment')} too.")
        if abs(self.contrast) < 1:
            raise GloReDiError("The lesion's contrast must be at least 1 HU darker or brighter.")

    def recorded(self) -> dict[str, Any]:
        """Only whether there was a segment, as its file may be named after the patient."""
        return self.options() | {"segment": self.segment is not None}


def lesion_test(
    volume: Volume, engine: "Engine", parameters: Parameters, progress: Progress
) -> Findings:
    engines = [engine.varied(views=count) for count in parameters.views]
    trials, own = _trials(volume, engine, parameters), OwnDose(volume, engine.settings)
    rows: list[Row] = []
    close_ups = []
    for done, one in enumerate(engines):
        outcomes = trials.run(one, part_of(progress, done, len(engines)))
        scan = {"views": one.settings.views, "dose_share": own.share(one.settings)}
        for key, (figures, close_up) in list(outcomes.items())[bool(rows) :]:
            rows.append(
                {"method": key, **(dict.fromkeys(scan) if key == REFERENCE else scan), **figures}
            )
            close_ups.append(close_up)

    named = {REFERENCE: "Reference", **engine.titles}
    enough = {key: _fewest(rows, key, parameters.keep / 100) for key in engine.titles}
    answer = _answer(rows, enough, named, parameters)
    about = _about(trials) + neighbours_note(engine.settings, parameters.neighbours)
    sheet = Sheet(
        len(engine.titles),
        2 + len(engines),
        300,
        close_ups[0],
        trials.grid.aspect,
        parameters.shown_hu,
    )
    _draw(sheet, rows, close_ups, named, trials, parameters.keep / 100)
    picture = sheet.png(f"{answer} " * bool(trials.sites.groups) + about + own.note)
    index, places = trials.sites.marked
    row, column = trials.grid.to_stored(places[0]).tolist()
    settings = replace(engine.settings, slices=(index, index)).recorded()
    details = {
        "settings": {name: value for name, value in settings.items() if name != "views"},
        "lesion": {
            "row": row,
            "column": column,
            "diameter_mm": parameters.diameter,
            "contrast_hu": parameters.contrast,
        },
        "slice_thickness_mm": trials.thickness_mm,
        "places": [
            [group.slice_index, *place]
            for group in trials.sites.groups
            for place in trials.grid.to_stored(group.places).tolist()
        ],
        "dose": own.record,
        "rows": rows,
        "fewest_views": {key: row and row["views"] for key, row in enough.items()},
        "answer": answer,
    }
    return Findings(_table(rows, named), details, picture, f"{answer}\n{about}{own.text}")


def _trials(volume: Volume, engine: "Engine", parameters: Parameters) -> Trials:
    grid, labels = Grid.of(engine, volume.stack()), parameters.segment
    grid.check_diameter(parameters.diameter, "A lesion")
    if isinstance(labels, str):
        from gloredi.io.segmentations import read_label_map

        labels = read_label_map(labels, parameters.label)
    segment = None if labels is None else Segment(labels, parameters.label)
    point = parameters.point_lps if parameters.ras or parameters.lps else None
    sites = find_sites(volume, grid, point, segment, parameters.diameter, parameters.places)
    repeats = parameters.repeats if engine.settings.photons else 1
    trials = Trials(
        volume,
        grid,
        sites,
        parameters.diameter,
        parameters.contrast,
        repeats,
        parameters.neighbours,
    )
    trials.check_marked_place()
    return trials


def _fewest(rows: list[Row], key: str, share: float) -> Row | None:
    """The row of the fewest views from which on a method keeps `share` of the reference's d'."""
    if rows[0]["d_prime"] is None:
        return None
    falling = (row for row in reversed(rows) if row["method"] == key)
    enough = list(takewhile(lambda row: row["d_prime"] >= share * rows[0]["d_prime"], falling))
    return enough[-1] if enough else None


def _answer(
    rows: list[Row], enough: dict[str, Row | None], named: dict[str, str], parameters: Parameters
) -> str:
    if rows[0]["d_prime"] is None:
        region = "tissue around the point" if parameters.segment is None else "segment"
        return (
            f"There is no d', as the {region} has room for fewer than {LEAST_PLACES} such "
            f"lesions: make them smaller, or use {parameters.mention('segment')} with a wider one."
        )
    needs = []
    for key, row in enough.items():
        views = row["views"] if row else f"more than {parameters.views[-1]}"
        share = row and row["dose_share"]
        dose = f" ({share_text(share)} of this scan's dose)" if share else ""
        needs.append(f"{named[key]} needs {views} views{dose}")
    return (
        f"To keep {parameters.keep:g}% of the reference's d' of {rows[0]['d_prime']:.1f}, "
        f"{', '.join(needs[:-1])} and {needs[-1]}."
    )


def _about(trials: Trials) -> str:
    count, slices = (
        trials.sites.place_count,
        len({group.slice_index for group in trials.sites.groups}),
    )
    where = f"{count} places in {slices} slice{'s' * (slices > 1)}" if count else "one place"
    draws = f", with {trials.repeats} draws of the noise" * (trials.repeats > 1)
    return (
        f"A sphere of {trials.diameter_mm:g} mm and {trials.contrast_hu:+g} HU at {where}{draws}. "
    )


def _table(rows: list[Row], named: dict[str, str]) -> Table:
    titles = ["Contrast kept (%)", "Contrast (HU)", "Noise (HU)"]
    table: Table = [["Method", "Views", *titles, "d'", "d', 95%", "AUC", "AUC, 95%", DOSE_TITLE]]
    for row in rows:
        figures = [100 * row["contrast_kept"], row["contrast_hu"], row["noise_hu"]]
        cells = [named[row["method"]], row["views"] or "", *(round(x, 1) for x in figures)]
        for name, digits in (("d_prime", 2), ("auc", 3)):
            cells.append("" if row[name] is None else round(row[name], digits))
            cells.append(interval_cell(row[f"{name}_interval"], digits))
        table.append([*cells, share_percent(row["dose_share"])])
    return table


def _draw(
    sheet: Sheet,
    rows: list[Row],
    close_ups: list[np.ndarray],
    named: dict[str, str],
    trials: Trials,
    share: float,
) -> None:
    """The places lie below the reference, and the curves on the right."""
    for row, hu, (line, column, title) in zip(rows, close_ups, tiles_of(rows, named), strict=True):
        seen = "" if row["d_prime"] is None else f"d' {row['d_prime']:.1f}, "
        figures = f"{seen}contrast {row['contrast_kept']:.0%}{dose_caption(row['dose_share'])}"
        sheet.tile(line, column, hu, title, figures)
    index, marked = trials.sites.marked
    whole = trials.grid.resampled(trials.volume.stack((index, index)).hu[0])
    overview = sheet.tile(1, 0, whole, "The places in this slice", "The circled one is pictured")
    for group in trials.sites.groups:
        if group.slice_index == index:
            overview.plot(*group.places.T[::-1], ".", color="#30a030", markersize=3)
    overview.plot(*marked.T[::-1], "o", color="#ff5050", fillstyle="none")
    column += 1
    plot_rows(sheet, (1, column), "Contrast kept (%)", rows, named, "contrast_kept", 100)
    if trials.sites.groups:
        plot = plot_rows(sheet, (0, column), "Detectability d'", rows, named, "d_prime")
        plot.axhline(share * rows[0]["d_prime"], color="#a0a0a0", ls=":")


STUDY = Study(
    "lesion",
    "lesion test",
    "Insert a lesion all over an organ, and measure how well it can still be seen.",
    Parameters,
    lesion_test,
    unused=("slices",),
)

"""Two ways to spend one dose: fewer views, or all the views at a lower tube current."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gloredi.ct.dose import share_percent
from gloredi.errors import GloReDiError
from gloredi.io.sheets import Sheet, caption, colour_of, curve
from gloredi.options import Number, option, same_as
from gloredi.progress import Progress
from gloredi.report import COLUMNS, REFERENCE, Table, figure_cells
from gloredi.settings import FULL_SCAN_VIEWS, PHOTONS, VIEW_COUNTS, VIEWS, Settings
from gloredi.studies.base import Findings, Study
from gloredi.studies.grid import Grid
from gloredi.studies.parameters import NEIGHBOURS, Cropped
from gloredi.studies.rows import DOSE_TITLE, OwnDose, Row, dose_caption
from gloredi.studies.slabs import neighbours_note, slab_of
from gloredi.studies.sweep import Run, chosen_slices, figures_note, run_each
from gloredi.volume import Volume

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine

WAYS = FEWER_VIEWS, LOWER_CURRENT = "fewer views", "lower current"
_TIE_DB = 0.1


@dataclass(frozen=True)
class Parameters(Cropped):
    views: tuple[int, ...] = same_as(
        replace(VIEW_COUNTS, help="the sparse scans' view counts, each of which sets a dose")
    )
    photons: float | None = option(
        None,
        Number(PHOTONS.low, PHOTONS.high),
        "per ray of the sparse scans; by default those of the loaded scan",
        metavar="N",
    )
    electronic_noise: float = same_as(
        replace(Settings.declared()["electronic_noise"], default=10.0)
    )
    full_views: int = option(FULL_SCAN_VIEWS, VIEWS, "the views of the scans at lower current")
    neighbours: int = same_as(NEIGHBOURS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.views[-1] >= self.full_views:
            raise GloReDiError(
                f"The sparse scans need fewer views than the {self.full_views} of those at lower "
                f"current, not {self.views[-1]}. Use {self.mention('views')} to choose fewer."
            )


def equal_dose(
    volume: Volume, engine: "Engine", parameters: Parameters, progress: Progress
) -> Findings:
    slices = chosen_slices(volume, engine.settings)
    own = OwnDose(volume, engine.settings)
    sparse, dense = _engines(engine.varied(slices=slices), parameters, own)
    stack = slab_of(volume, engine, slices, parameters.neighbours)
    grid = Grid.of(engine, stack)
    # The dense scans follow each other, as they share one costly projector.
    runs = list(run_each(sparse + dense, stack, grid.cropped(parameters.crop), own, progress))
    pairs = list(zip(runs, runs[len(sparse) :], strict=False))
    rows: list[Row] = [
        {
            "method": key,
            "way": way,
            "views": report["settings"]["views"],
            "photons": report["settings"]["photons"],
            "dose_share": report["dose"]["share"],
            "metrics": report["metrics"][key],
        }
        for pair in pairs
        for key in engine.titles
        for way, (_, report) in zip(WAYS, pair, strict=True)
    ]
    sheet = Sheet(
        max(len(pairs), 3),
        1 + 2 * len(engine.titles),
        340,
        runs[0][0][REFERENCE],
        grid.aspect,
        parameters.shown_hu,
    )
    _draw(sheet, pairs, rows, engine.titles)
    conditions = f"Electronic noise: {parameters.electronic_noise:g} photons. "
    conditions += neighbours_note(engine.settings, parameters.neighbours)
    picture = sheet.png(conditions + figures_note(stack, parameters, own))
    verdicts = [_verdict(title, rows, key) for key, title in engine.titles.items()]
    summary = "\n".join([*verdicts, conditions + own.text])
    details = {"dose": own.record, "rows": rows, "runs": [report for _, report in runs]}
    return Findings(_table(rows, engine.titles), details, picture, summary)


def _engines(
    engine: "Engine", parameters: Parameters, own: OwnDose
) -> "tuple[list[Engine], list[Engine]]":
    """Those with fewer views, and those of the same doses at lower current."""
    photons, full = engine.settings.photons or 0, parameters.full_views
    whole = own.share(replace(engine.settings, views=FULL_SCAN_VIEWS))
    if parameters.photons is None and whole:
        photons = round(photons / whole)
    if photons * parameters.views[0] / full < PHOTONS.low:
        raise GloReDiError(
            f"The dose of {parameters.views[0]} views of {photons:g} photons leaves fewer than "
            f"{PHOTONS.low} for each of {full} views. Use {parameters.mention('views')} to choose "
            "more."
        )
    sparse = [engine.varied(views=count, photons=photons) for count in parameters.views]
    try:
        return sparse, [
            engine.varied(views=full, photons=photons * count / full) for count in parameters.views
        ]
    except GloReDiError as error:
        raise GloReDiError(
            f"Lower current is scanned with {full} views, unless you use "
            f"{parameters.mention('full_views')}. {error}"
        ) from error


def _verdict(title: str, rows: list[Row], key: str) -> str:
    scores = [COLUMNS[0].of(row["metrics"]) for row in rows if row["method"] == key]
    gains = [low - few for few, low in zip(scores[::2], scores[1::2], strict=True)]
    parts = []
    for way, margins in ((LOWER_CURRENT, gains), (FEWER_VIEWS, [-gain for gain in gains])):
        if won := sorted(margin for margin in margins if margin >= _TIE_DB):
            by = " to ".join(dict.fromkeys(f"{end:.1f}" for end in (won[0], won[-1])))
            at = f" at {len(won)} of {len(gains)} doses" * (len(gains) > 1)
            parts.append(f"with {way}{at}, by {by} dB")
    if not parts:
        return f"{title} has the same PSNR with fewer views as with lower current."
    return f"{title} has the higher PSNR {', and '.join(parts)}."


def _table(rows: list[Row], titles: dict[str, str]) -> Table:
    table: Table = [
        ["Method", DOSE_TITLE, "Spent on", "Views", "Photons", *(one.title for one in COLUMNS)]
    ]
    for row in rows:
        scan = share_percent(row["dose_share"]), row["way"], row["views"], round(row["photons"])
        table.append([titles[row["method"]], *scan, *figure_cells(row["metrics"])])
    return table


def _draw(
    sheet: Sheet, pairs: list[tuple[Run, Run]], rows: list[Row], titles: dict[str, str]
) -> None:
    """A line for each dose, with each method's two ways side by side; curves on the left."""
    sheet.tile(0, 0, pairs[0][0][0][REFERENCE], "Reference")
    for number, row in enumerate(rows):
        line, column = divmod(number, 2 * len(titles))
        title = f"{titles[row['method']]}, {row['views']} views of {row['photons']:,.0f} photons"
        figures = caption(row["metrics"]) + dose_caption(row["dose_share"])
        sheet.tile(line, column + 1, pairs[line][column % 2][0][row["method"]], title, figures)
    sparse = rows[:: 2 * len(titles)]
    if sparse[0]["dose_share"] is None:
        label, doses = "Dose, in sparse views", [row["views"] for row in sparse]
    else:
        label, doses = "% of this scan's dose", [share_percent(row["dose_share"]) for row in sparse]
    for line, figure in enumerate((COLUMNS[0], COLUMNS[4]), 1):
        plot = sheet.plot(line, 0, label, figure.title)
        for number, first in enumerate(rows[: 2 * len(titles)]):
            scores = [figure.of(row["metrics"]) for row in rows[number :: 2 * len(titles)]]
            name = f"{titles[first['method']]}, {first['way']}"
            curve(
                plot, doses, scores, colour_of(number // 2), name, style=("o-", "s--")[number % 2]
            )
        low, high = plot.get_ylim()
        plot.set_ylim(low - (high - low) / 4, high)  # room for the legend


STUDY = Study(
    "dose",
    "equal dose",
    "Compare fewer views with a lower tube current, at equal doses.",
    Parameters,
    equal_dose,
)

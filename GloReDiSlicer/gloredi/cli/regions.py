"""The command that measures a result inside segments."""

from argparse import Namespace
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import print_skipped, print_table
from gloredi.io.results import read_result
from gloredi.io.segmentations import read_labels
from gloredi.io.tables import write_csv
from gloredi.studies.regions import region_figures, region_table, unmeasured


def add_commands(commands: Any) -> None:
    parser = shared.add_command(commands, regions)
    parser.add_argument("result", type=shared.path, metavar="DIR", help="a folder that run wrote")
    parser.add_argument(
        "labels",
        type=shared.path,
        metavar="SEGMENTS",
        help="a label map of the same scan, or a segmentation that Slicer saved as .seg.nrrd",
    )
    parser.add_argument(
        "--csv", type=shared.path, default=None, metavar="FILE", help="also write the table here"
    )
    shared.add_overwrite(parser)


def regions(options: Namespace) -> None:
    """Mean HU, bias, noise and error inside each segment or label."""
    shared.check_file(options.csv, ".csv", options.overwrite)
    result = read_result(options.result)
    layers = read_labels(options.labels)
    rows = region_figures(result, layers)
    table = region_table(rows, result.report)
    print_table(table)
    print_skipped([f"{name}: it has no voxel in the result." for name in unmeasured(rows, layers)])
    if options.csv is not None:
        write_csv(options.csv, table)

"""The options that several commands share. A default left out here is the engine's own."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.io.folders import check_destination
from gloredi.settings import DEVICES, FORMATS, GEOMETRIES, MODELS, SIMULATORS, Settings

Parser = argparse.ArgumentParser


def add_command(commands: Any, run: Callable[[argparse.Namespace], int | None]) -> Parser:
    """The command is named and described by its function."""
    parser = commands.add_parser(
        run.__name__, help=run.__doc__, description=run.__doc__, argument_default=argparse.SUPPRESS
    )
    parser.set_defaults(command=run)
    return parser


def path(text: str) -> Path:
    return Path(text).expanduser()


def photons(text: str) -> float | None:
    return None if text.lower() == "none" else float(text)


def add_input(parser: Parser) -> None:
    parser.add_argument(
        "input", type=path, help="a volume file, a DICOM file, or a folder of DICOM files"
    )
    parser.add_argument(
        "--series", default=None, metavar="UID", help="which DICOM series, if there are several"
    )


def add_output(parser: Parser, volumes: bool = True, default: Path | None = None) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=path,
        metavar="DIR",
        required=default is None,
        default=default,
        help="the folder to write to",
    )
    if volumes:
        parser.add_argument(
            "--format",
            choices=FORMATS,
            default=None,
            help="default: nrrd, or dicom for unevenly spaced slices",
        )
    add_overwrite(parser)


def add_overwrite(parser: Parser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", default=False, help="replace earlier results"
    )


def add_device(parser: Parser) -> None:
    parser.add_argument(
        "--device", choices=DEVICES, help="default: auto, which takes CUDA if it works"
    )


def add_reconstruction(parser: Parser, several_models: bool = False) -> None:
    parser.add_argument("--geometry", choices=GEOMETRIES, help="default: parallel")
    parser.add_argument(
        "--source-mm", type=float, metavar="MM", help="the fan's source to centre (default: 595)"
    )
    parser.add_argument("--photons", type=photons, metavar="N|none", help="per ray (default: 1e6)")
    about = f"{', '.join(MODELS)}, or a model file (default: {MODELS[0]})"
    if several_models:
        parser.add_argument(
            "--model", dest="models", nargs="+", action="extend", metavar="NAME", help=about
        )
    else:
        parser.add_argument("--model", metavar="NAME", help=about)
    add_device(parser)


def add_simulation(
    parser: Parser, views: tuple[int, ...] | None = None, slices: bool = True
) -> None:
    """With `views`, the command takes several view counts, and those are its default."""
    if views is None:
        parser.add_argument("--views", type=int, metavar="N", help="default: 72")
    else:
        about = f"default: {' '.join(map(str, views))}"
        parser.add_argument(
            "--views",
            dest="view_counts",
            type=int,
            nargs="+",
            default=views,
            metavar="N",
            help=about,
        )
    parser.add_argument("--size", type=int, metavar="N", help="resample slices to N pixels across")
    if slices:
        parser.add_argument(
            "--slices",
            type=int,
            nargs=2,
            metavar=("FIRST", "LAST"),
            help="axial slices, counted from 0",
        )
    parser.add_argument(
        "--simulator",
        choices=SIMULATORS,
        help="default: auto, which takes TomoPy if it is installed",
    )
    parser.add_argument("--seed", type=int, metavar="N", help="of the photon noise (default: 0)")
    parser.add_argument(
        "--no-value-check",
        dest="check_values",
        action="store_false",
        help="accept values that do not look like HU",
    )


def settings_of(options: argparse.Namespace) -> Settings:
    known = Settings().options()
    return Settings.of(**{name: value for name, value in vars(options).items() if name in known})


def check_file(path: Path | None, suffix: str, overwrite: bool) -> None:
    """No input ends in `suffix`, so none can be replaced."""
    if path is not None:
        if path.suffix.lower() != suffix:
            raise GloReDiError(f"The name must end in {suffix}, and {path.name} does not.")
        check_destination(path.parent, [path.name], overwrite)

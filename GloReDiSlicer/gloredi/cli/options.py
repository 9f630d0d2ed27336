"""From declared options to flags, and the arguments that several commands share."""

import argparse
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.io.folders import check_destination
from gloredi.options import Choice, Flag, Number, Option, Options, Several, Text, Whole
from gloredi.settings import OVERWRITE, SERIES

Parser = argparse.ArgumentParser


def add_command(
    commands: Any, run: Callable[[argparse.Namespace], int | None], name: str = "", help: str = ""
) -> Parser:
    """The command is named and described by its function, unless those are given."""
    about = help or run.__doc__
    parser = commands.add_parser(name or run.__name__, help=about, description=about)
    parser.set_defaults(command=run)
    return parser


def path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def number(text: str) -> float | None:
    return None if text.lower() == "none" else float(text)


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_shown, value))
    return f"{value:g}".replace("e+0", "e") if isinstance(value, float) else str(value)


def add_option(parser: Parser, option: Option) -> None:
    kind, how = option.kind, dict[str, Any](dest=option.name, default=option.default)
    about = option.help.replace("%", "%%")
    if isinstance(kind, Flag):
        about = f"do not {about}" if option.default else about
        action = "store_false" if option.default else "store_true"
        parser.add_argument(option.flag, action=action, help=about, **how)
        return
    if isinstance(kind, Several):
        how |= {"nargs": kind.count} if kind.count else {"nargs": "+", "action": _Extend}
        kind = kind.kind
    if isinstance(kind, Choice):
        how["choices"] = list(kind.choices)
    elif isinstance(kind, Text):
        how["metavar"] = option.metavar or "NAME"
    elif isinstance(kind, Whole):
        how |= {"type": int, "metavar": option.metavar or "N"}
    elif isinstance(kind, Number):
        metavar = option.metavar or ("N|none" if kind.or_none else "X")
        how |= {"type": number if kind.or_none else float, "metavar": metavar}
    if option.default not in (None, ()):
        about += f" (default: {_shown(option.default)})"
    parser.add_argument(option.flag, help=about, **how)


class _Extend(argparse.Action):
    """Like argparse's `extend`, but the first values replace the default."""

    def __call__(
        self, parser: Parser, namespace: Any, values: Any, option_string: str | None = None
    ) -> None:
        earlier = getattr(namespace, self.dest)
        setattr(namespace, self.dest, values if earlier is self.default else [*earlier, *values])


def add_options(parser: Parser, options: type[Options], without: Collection[str] = ()) -> None:
    for name, option in options.declared().items():
        if name not in without:
            add_option(parser, option)


def values_of(given: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(given, name) for name in names if name in given}


def chosen[T: Options](
    options: type[T], given: argparse.Namespace, without: Collection[str] = ()
) -> T:
    return options(**values_of(given, (name for name in options.declared() if name not in without)))


def add_input(parser: Parser) -> None:
    parser.add_argument(
        "input", type=path, help="a volume file, a DICOM file, or a folder of DICOM files"
    )
    add_option(parser, SERIES)


def add_folder(parser: Parser, about: str = "a tree of CT scans") -> None:
    parser.add_argument("input", type=path, metavar="FOLDER", help=about)


def add_output(parser: Parser, required: bool = True, metavar: str = "DIR") -> None:
    about = f"the {'folder' if metavar == 'DIR' else 'file'} to write to"
    parser.add_argument("-o", "--output", type=path, metavar=metavar, required=required, help=about)
    add_overwrite(parser)


def add_overwrite(parser: Parser) -> None:
    add_option(parser, OVERWRITE)


def check_file(path: Path | None, suffix: str, overwrite: bool) -> None:
    """No input ends in `suffix`, so none can be replaced."""
    if path is not None:
        if path.suffix.lower() != suffix:
            raise GloReDiError(f"The name must end in {suffix}, and {path.name} does not.")
        check_destination(path.parent, [path.name], overwrite)

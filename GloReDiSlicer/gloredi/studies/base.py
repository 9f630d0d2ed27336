"""The shape that every study has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from gloredi.options import Options, check_names
from gloredi.progress import Progress
from gloredi.report import Table
from gloredi.settings import Settings

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine


@dataclass(frozen=True)
class Findings:
    table: Table
    details: dict[str, Any] = field(default_factory=dict)
    """Plain values for the study's record. They may replace parts of its provenance."""
    picture: bytes = b""
    """A PNG file's content."""
    summary: str = ""
    left_out: Sequence[str] = ()
    """A line for each scan that could not be used. Names stay out of the record."""
    tables: dict[str, Table] = field(default_factory=dict)
    """Those that the study's `tables` names."""


@dataclass(frozen=True)
class Study[P: Options]:
    """Its module must import without torch, as the panel and `--help` read this."""

    name: str
    title: str
    help: str
    parameters: type[P]
    """One that is named like a setting takes its place, with one or several values."""
    run: "Callable[[Any, Engine, P, Progress], Findings]"
    subject: Literal["volume", "folder"] = "volume"
    """What `run` gets first: a `Volume`, or the path of a tree of scans."""
    unused: tuple[str, ...] = ()
    """Settings that it has no use for."""
    tables: tuple[str, ...] = ()
    """The names of the further tables that it gives."""

    @property
    def settings(self) -> list[str]:
        """The names of those that it takes as they are."""
        others = {*self.unused, *self.parameters.declared()}
        return [name for name in Settings.declared() if name not in others]

    def split(self, **options: Any) -> tuple[Settings, P]:
        """Checked settings and parameters, from keywords for both."""
        check_names(options, [*self.parameters.declared(), *self.settings])
        settings = Settings(
            **{name: options.pop(name) for name in self.settings if name in options}
        )
        parameters = self.parameters(**options)
        firsts = {
            name: values[0] if isinstance(values, tuple) else values
            for name, values in parameters.options().items()
            if name in Settings.declared() and values not in (None, ())
        }
        return replace(settings, **firsts), parameters

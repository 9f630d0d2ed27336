"""Declaring an option once, for the command line, Python, the panel and the reports."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

from gloredi.errors import GloReDiError, by_interface


@dataclass(frozen=True)
class Whole:
    low: int
    high: int

    def check(self, name: str, value: Any) -> int:
        is_whole = isinstance(value, Integral) and not isinstance(value, bool)
        if not is_whole or not self.low <= value <= self.high:
            raise GloReDiError(
                f"{name} must be a whole number from {self.low} to {self.high}, not {value!r}."
            )
        return int(value)


@dataclass(frozen=True)
class Number:
    low: float
    high: float
    or_none: bool = False
    """Whether None, which is typed as `none`, is a value like any other."""

    def check(self, name: str, value: Any) -> Any:
        if value is None and self.or_none:
            return None
        is_real = isinstance(value, Real) and not isinstance(value, bool)
        if not is_real or not self.low <= value <= self.high:
            raise GloReDiError(
                f"{name} must be a number from {self.low:g} to {self.high:g}, not {value!r}."
            )
        return float(value)


@dataclass(frozen=True)
class Choice:
    choices: Collection[str]

    def check(self, name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in self.choices:
            raise GloReDiError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}.")
        return value


@dataclass(frozen=True)
class Flag:
    def check(self, name: str, value: Any) -> bool:
        if value not in (True, False):
            raise GloReDiError(f"{name} must be True or False, not {value!r}.")
        return bool(value)


@dataclass(frozen=True)
class Text:
    def check(self, name: str, value: Any) -> Any:
        if not isinstance(value, str | os.PathLike):
            raise GloReDiError(f"{name} must be a name or a file's path, not {value!r}.")
        return os.fspath(value)


@dataclass(frozen=True)
class MethodName(Text):
    """A name in the catalogue of methods, a model file's path, or a callable on a scan."""

    def check(self, name: str, value: Any) -> Any:
        return value if callable(value) else super().check(name, value)


@dataclass(frozen=True)
class Several:
    """A tuple. Unless `count` fixes its length, one value also stands for a tuple of one."""

    kind: "Kind"
    count: int | None = None
    least: int = 0
    most: int = 64
    ordered: bool = False
    """Whether it is sorted, without repeats."""

    def check(self, name: str, value: Any) -> tuple[Any, ...]:
        many = isinstance(value, Iterable) and not isinstance(value, str)
        values = tuple(self.kind.check(name, one) for one in (value if many else [value]))
        if self.ordered:
            values = tuple(sorted(set(values)))
        if self.count is not None and len(values) != self.count:
            raise GloReDiError(f"{name} takes {self.count} values, not {value!r}.")
        if not self.least <= len(values) <= self.most:
            raise GloReDiError(
                f"{name} takes from {self.least} to {self.most} values, not {len(values)}."
            )
        return values


type Kind = Whole | Number | Choice | Flag | Text | Several


@dataclass(frozen=True)
class Option:
    name: str
    default: Any
    kind: Kind
    help: str
    title: str | None = None
    """The label of its control, if the panel has one."""
    metavar: str | tuple[str, ...] | None = None
    spelling: str | None = None
    """Its flag, where that is not its name."""
    decides_result: bool = True
    """False if a result does not depend on it, so that it may change when work is resumed."""

    @property
    def flag(self) -> str:
        return self.spelling or f"--{self.name.replace('_', '-')}"

    def check(self, value: Any) -> Any:
        """`value` as a plain Python value, or a refusal."""
        if value is None and self.default is None:
            return None
        return self.kind.check(by_interface(self.flag, self.name, self.title), value)

    def recorded(self, value: Any) -> Any:
        """`value` for a report. A path loses its folder, since that can name a person."""
        if isinstance(self.kind, Several) and isinstance(self.kind.kind, Text):
            return tuple(map(short_name, value))
        return short_name(value) if value and isinstance(self.kind, Text) else value

    def mention(self, value: Any = None) -> str:
        """How the interface in use sets this option, to follow the word "use" in a message."""
        if isinstance(self.kind, Flag):
            flag, keyword = self.flag, f"{self.name}={not self.default}"
            control = f'"{self.title}"' + ", unticked," * self.default
        elif value is None:
            flag, keyword, control = self.flag, f"{self.name}=", f'"{self.title}"'
        else:
            flag, keyword = f"{self.flag} {value}", f"{self.name}={value!r}"
            control = f'{value} as "{self.title}"'
        return by_interface(
            flag, keyword, control if self.title else f"{keyword} in the Python console"
        )


def option(default: Any, kind: Kind, help: str, **more: Any) -> Any:
    """A field of `Options`. `more` are further fields of its `Option`."""
    return field(default=default, metadata={"option": Option("", default, kind, help, **more)})


def same_as(declared: Option) -> Any:
    """A field of `Options` for an option that is declared elsewhere."""
    return field(default=declared.default, metadata={"option": declared})


@dataclass(frozen=True)
class Options:
    """A frozen set of options, checked when it is made. `dataclasses.replace` varies it."""

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            object.__setattr__(self, name, declared.check(getattr(self, name)))

    @classmethod
    @cache
    def declared(cls) -> dict[str, Option]:
        return {one.name: replace(one.metadata["option"], name=one.name) for one in fields(cls)}

    @classmethod
    def mention(cls, name: str, value: Any = None) -> str:
        return cls.declared()[name].mention(value)

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Like the constructor, with a refusal for a name that is no option."""
        check_names(options, cls.declared())
        return cls(**options)

    @classmethod
    def stored(cls, options: Mapping[str, Any]) -> Self:
        """From a scene, a report or a checkpoint. Options added since then take their defaults."""
        return cls(**{name: options[name] for name in cls.declared() if name in options})

    def options(self) -> dict[str, Any]:
        """The arguments of `of` that give this set."""
        return {name: getattr(self, name) for name in self.declared()}

    def recorded(self) -> dict[str, Any]:
        return {name: one.recorded(getattr(self, name)) for name, one in self.declared().items()}

    def difference(self, other: Self) -> str | None:
        """The first option that would change a result, as in "views 36, not 72"."""
        for name, declared in self.declared().items():
            own, others = (declared.recorded(getattr(one, name)) for one in (self, other))
            if declared.decides_result and own != others:
                return f"{name} {own}, not {others}"
        return None


def short_name(named: Any) -> str:
    """Of a path or a callable."""
    if callable(named):
        return getattr(named, "__name__", type(named).__name__)
    return os.path.basename(named)


def check_names(options: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(options) - set(known)):
        raise GloReDiError(f"There is no setting {unknown[0]!r}. Use: {', '.join(known)}.")

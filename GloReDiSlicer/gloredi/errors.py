"""The two ways in which a job ends early, and the interface that a refusal speaks to."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

type Interface = Literal["command", "python", "panel"]

_interfaces: list[Interface] = ["python"]


class GloReDiError(Exception):
    """A refusal. Its message names the cause and the remedy, and is shown without a traceback."""


class Cancelled(Exception):
    """Raised from a progress callback to stop the job that called it."""


def interface_in_use() -> Interface:
    return _interfaces[-1]


@contextmanager
def using(interface: Interface) -> Iterator[None]:
    """Within this block, messages name the remedies of `interface`, on every thread."""
    _interfaces.append(interface)
    try:
        yield
    finally:
        _interfaces.pop()


def by_interface(command: str, python: str, panel: str | None = None) -> str:
    """The words for the interface in use. The panel's are Python's unless given."""
    return {"command": command, "python": python, "panel": panel or python}[interface_in_use()]

"""What a client and the worker say to each other, as one line of JSON each."""

from typing import Any, TypedDict

from gloredi.errors import Interface

type Json = dict[str, Any]


class Request(TypedDict):
    id: int
    job: str
    arguments: Json
    interface: Interface
    """Whose remedies a refusal should name."""


class Cancellation(TypedDict):
    cancel: int
    """The id of a request."""


class Reply(TypedDict, total=False):
    """First the `pid`. Then for each request any `progress`, and one of the last three."""

    pid: int
    id: int
    progress: tuple[float, float, str]
    result: Any
    error: str
    cancelled: bool

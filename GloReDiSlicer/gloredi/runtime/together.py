"""Steps that torchrun's ranks pass or fail together."""

from collections.abc import Callable

from gloredi.errors import GloReDiError
from gloredi.runtime.ranks import exchanged, own_rank


def on_each_rank[T](work: Callable[[], T]) -> list[T]:
    """Every rank's result. If one is refused, all are, and none is left waiting."""
    try:
        own = work()
    except GloReDiError as error:
        exchanged((str(error), None))
        raise
    answers = exchanged(("", own))
    if refusal := next((refusal for refusal, _ in answers if refusal), None):
        raise GloReDiError(refusal)
    return [result for _, result in answers]


def on_first_rank[T](work: Callable[..., T], *arguments: object) -> T:
    """Every rank gets the first one's result, or its refusal."""
    return on_each_rank(lambda: [work(*arguments)] if own_rank()[0] == 0 else [])[0][0]

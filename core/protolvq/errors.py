"""The one exception tree. Messages are written for the person who sent the data."""

from collections.abc import Iterable, Sequence


class ProtoLVQError(Exception):
    """Base of every error that protolvq raises on purpose."""


class InvalidInputError(ProtoLVQError, ValueError):
    """The data or the options cannot be used as given."""


class WhichClassError(InvalidInputError):
    """The request must name one of `classes` as the positive one."""

    classes: Sequence[str] = ()


class LimitExceededError(InvalidInputError):
    """The input is larger than a stated limit."""


class DamagedModelError(ProtoLVQError):
    """A stored model is not what was written."""


def quoted(text: object, longest: int = 80) -> str:
    """Quote a user's text for a message, and cut it short if it is long."""
    shown = str(text)
    if len(shown) > longest:
        shown = shown[:longest] + "..."
    return repr(shown)


def listing(items: Iterable[object], most: int = 10) -> str:
    """Quote the first few items for a message, and count the rest."""
    values = list(items)
    shown = ", ".join(quoted(value) for value in values[:most])
    if len(values) <= most:
        return shown
    return f"{shown} and {len(values) - most} more"

"""The one exception tree. Messages are written for the person who sent the data."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from typing_extensions import TypedDict

LONGEST_LINEAGE = 300
"""A message quotes so much of a taxon's name, since lineages differ at their ends."""


class Choice(TypedDict):
    """One answer to a question. Merging `options` into the request gives it."""

    text: str
    options: dict[str, Any]


class Question(TypedDict):
    """Something that can be read in two ways. `column` is None if it concerns none."""

    column: str | None
    text: str
    choices: list[Choice]


class ProtoLVQError(Exception):
    """Base of every error that protolvq raises on purpose."""


class InvalidInputError(ProtoLVQError, ValueError):
    """The data or the options cannot be used as given.

    Attributes
    ----------
    questions : list of Question
        What the sender must decide, where the input can be read in several ways.
    """

    def __init__(self, message: str = "", questions: Iterable[Question] = ()) -> None:
        super().__init__(message)
        self.questions = list(questions)

    def reworded(self, message: str) -> Self:
        """Give the same error and questions, with another message."""
        return type(self)(message, self.questions)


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


def listing(items: Iterable[object], most: int = 10, longest: int = 80) -> str:
    """Quote the first few items for a message, and count the rest."""
    values = list(items)
    shown = ", ".join(quoted(value, longest) for value in values[:most])
    if len(values) <= most:
        return shown
    return f"{shown} and {len(values) - most} more"


def choice(text: str, **options: Any) -> Choice:
    """Make a choice, from the request's fields that say it."""
    return Choice(text=text, options=options)


def question(column: str | None, text: str, *choices: Choice) -> Question:
    """Make a question. Its words must suit a form too, so they name no option."""
    return Question(column=column, text=text, choices=list(choices))


def asking(*questions: Question) -> InvalidInputError:
    """Make the refusal that asks these questions, and says them in words."""
    return InvalidInputError(" ".join(map(_in_words, questions)), questions)


def _in_words(asked: Question) -> str:
    """Say a question with its choices, and the fields that these set."""
    choices = asked["choices"]
    fields = [", ".join(answer["options"]) for answer in choices]
    if len(set(fields)) > 1:
        pairs = zip(choices, fields, strict=True)
        answers = "; ".join(f"{answer['text']} ({names})" for answer, names in pairs)
        return f"{asked['text']} Choose: {answers}."
    answers = "; ".join(answer["text"] for answer in choices)
    if asked["column"] is None:
        return f"{fields[0]}: {asked['text']} Choose: {answers}."
    return f"{asked['text']} Choose with {fields[0]}: {answers}."


def only_asks(message: str, questions: Iterable[Question]) -> bool:
    """Tell a refusal that `asking` made from one that also says what is wrong."""
    return all(asked["text"] in message for asked in questions)


def answered(fields: Mapping[str, Any], *choices: Choice) -> dict[str, Any]:
    """Merge choices into a request's fields.

    Entries of `dictionary` and `missing_values` are added to those that are there, and
    so are the fields of `validation`. Any other option replaces the request's.

    Examples
    --------
    >>> nine = choice("9 means unknown", dictionary=[{"name": "nyha", "missing": "9"}])
    >>> answered({"dictionary": "codes.csv", "seed": 1}, nine)
    {'dictionary': ['codes.csv', {'name': 'nyha', 'missing': '9'}], 'seed': 1}
    """
    merged = dict(fields)
    for answer in choices:
        for name, value in answer["options"].items():
            present = merged.get(name)
            if present is None:
                merged[name] = value
            elif name in ("dictionary", "missing_values"):
                listed = present if isinstance(present, list | tuple) else [present]
                merged[name] = [*listed, *value]
            elif name == "validation":
                merged[name] = {**present, **value}
            else:
                merged[name] = value
    return merged

"""The API's messages, in the words of the forms."""

import re
from typing import NamedTuple

from protolvq.errors import InvalidInputError, ProtoLVQError, Question, only_asks
from protolvq.kinds.table import KINDS

from protolvq_service.intake.form_fields import FIELDS
from protolvq_service.intake.typed import TypedValueError

# Options that a form fills in through a field of another name.
_FILLED_BY = {
    "operating_point": "min_sensitivity",
    "validation.sites": "site_column",
    "times": "time_column",
    "groups": "group_column",
    "subgroups": "subgroup_column",
    "totals": "total_column",
    **dict.fromkeys(KINDS, "data"),
}
# With those of fields that are no options, or are laid out by their own form.
_TITLES = {name: field.title for name, field in FIELDS.items()} | {
    "data": "Data file",
    "kind": "What the data file holds",
    "labels": "Labels",
    "covariates": "Covariates",
    "dictionary": "Dictionary",
    "models": "Models",
    "alias": "Alias",
    "keep_days": "Days to keep each answer",
    "since": "From",
    "until": "Before",
}
# Advice that only a program can follow, and what a person does in its place.
_ADVICE = {
    "Send labels, a labels file, or label_column for a table of vectors": (
        "Add a labels file, or choose the {label_column}"
    ),
    "Send times, or name their column in time_column": "Choose their column",
    "in totals or total_column": "in {total_column}",
    "Send them in covariates": "Add a covariates file",
    "set keep_overlap to count them anyway": "tick {keep_overlap}",
    "set redefine": "tick {redefine}",
    "set unlabelled to skip": "choose that under {unlabelled}",
    ", or train with the option impute set to 'median'": "",
    "or send null where": "or leave a cell empty where",
    "set returning to latest, and row_numbers to false when you predict": (
        "choose the latest under {returning}, and call their column id when you predict"
    ),
    ", or set row_numbers to false": "",
    "train again with uneven_times set to interpolate or ignore": (
        "train again, and answer whether the time between measurements matters"
    ),
    "each row's patient in groups": "each row's patient in {group_column}",
    "belong in groups": "belong in {group_column}",
    "belong in `groups`": "belong in {group_column}",
    "For allele profiles set metric to hamming; send": "Send",
    "that of sample": "the total of sample",
    "List should have at least 2 items after validation": "choose at least two",
    "Input should be": "it should be",
}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
# The object of the body that holds an option.
_HOLDER = r"(?:params\.|operating_point\.)?"
# Users' own text stands in quotes, and is matched so that nothing within it is. An
# option that is also a plain word, such as horizon, needs no title.
_API_WORDS = re.compile(
    rf"(?P<advice>{'|'.join(map(re.escape, _ADVICE))})"
    rf"|{_QUOTED}"
    r"|(?P<flag> \(--[a-z][^()]*\))"
    rf"|\b{_HOLDER}(?P<option>[a-z]+(?:_[a-z]+)+)"
)
# A message begins with the option or the file that is at fault.
_SUBJECT = re.compile(rf"{_HOLDER}(?P<name>[a-z_.]+)(?:\[\d+\])?(?P<file> file)?: ")
# A typed object is the only row of its request.
_ONLY_ROW = re.compile(rf"^row (?:\d+|{_QUOTED}),? ")


class Refusal(NamedTuple):
    """Why a form was refused.

    Attributes
    ----------
    field : str or None
        The field that is at fault.
    named : set of str
        All fields that the text speaks of, which the form must therefore show.
    questions : list of Question
        Those that have no field of their own.
    """

    text: str
    field: str | None
    named: set[str]
    questions: list[Question]


def _with_titles(message: str) -> tuple[str, set[str]]:
    """Call each option by its field's title. Also give those fields."""
    named = set()

    def titled(name: str) -> str:
        named.add(name)
        return f"\u201c{_TITLES[name]}\u201d"

    def replacement(match: re.Match[str]) -> str:
        if match["advice"]:
            advice = _ADVICE[match["advice"]]
            return _PLACEHOLDER.sub(lambda place: titled(place[1]), advice)
        if match["flag"]:
            return ""
        return titled(match["option"]) if match["option"] in _TITLES else match[0]

    return _API_WORDS.sub(replacement, message), named


def _reworded(message: str, *, is_typed: bool = False) -> Refusal:
    subject = _SUBJECT.match(message)
    option = subject["name"] if subject else ""
    field = _FILLED_BY.get(option, option)
    if subject is None or field not in _TITLES:
        text, named = _with_titles(message)
        return Refusal(text, None, named, questions=[])

    text, named = _with_titles(message[subject.end() :])
    named.add(field)
    if field in FIELDS and FIELDS[field].control == "flag":
        # Its title is a statement, and would seem to be ours.
        return Refusal(text, field, named, questions=[])

    heading = _TITLES[field]
    if is_typed:
        heading = "This patient"
        text = _ONLY_ROW.sub("", text)
    elif subject["file"] and field != "data":
        heading += " file"
    return Refusal(f"{heading}: {text}", field, named, questions=[])


def in_forms_words(message: str) -> str:
    """Give a refusal or a warning with the forms' titles for the API's names."""
    return _reworded(message).text


def option_asked(asked: Question) -> str:
    """Name the first option that a question's choices set."""
    return next(iter(asked["choices"][0]["options"]))


def questions_of(error: ProtoLVQError) -> list[Question]:
    """Give the questions that an error asks."""
    return error.questions if isinstance(error, InvalidInputError) else []


def _has_own_field(asked: Question) -> bool:
    return option_asked(asked) in ("positive_class", "in_order")


def refusal_of(error: ProtoLVQError, *, is_typed: bool = False) -> Refusal:
    """Say what is wrong with a form. Its questions stand apart, with their choices."""
    if isinstance(error, TypedValueError):
        return Refusal(str(error), error.field, set(), [])
    questions = questions_of(error)
    message = str(error)
    if questions and only_asks(message, questions):
        first = questions[0]
        message = "The files can be read in more than one way. Please answer below."
        if len(questions) == 1 and _has_own_field(first):
            message = f"{option_asked(first)}: {first['text']}"

    refusal = _reworded(message, is_typed=is_typed)
    in_fields = {option_asked(asked) for asked in questions if _has_own_field(asked)}
    apart = [asked for asked in questions if not _has_own_field(asked)]
    return refusal._replace(named=refusal.named | in_fields, questions=apart)

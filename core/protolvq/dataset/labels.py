"""Class and group names, from text to codes. Two spellings of one name never become two classes."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np

from protolvq.dataset.arrays import Ints
from protolvq.dataset.ids import LONGEST_NAME
from protolvq.errors import InvalidInputError, WhichClassError, listing, quoted

_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>"}
_MISSING_SIGNS = re.compile(
    r"null|\\n|\?+|\.+|<null>|\(null\)|n\.a\.?|#(div/0!|ref!|value!|name\?|num!|null!|nv)"
)
# The terms of the sequence archives (INSDC), and their like in clinical exports.
_MISSING_WORDS = re.compile(
    r"not_?(applicable|collected|provided|available|reported|recorded|known|specified)|restricted_?access"
    r"|missing(:.*)?|\(blank\)|no_?data"
)
_DASHES = {"-", "--", "---", "\u2013", "\u2014"}
_UNKNOWN = {"unknown", "unk", "unspecified"}
_DOUBTFUL = {
    "none",
    "nd",
    "n.d.",
    "tbd",
    "pending",
    "undetermined",
    "-9",
    "-99",
    "-999",
    "999",
    *_UNKNOWN,
}


def _meaning(name: str) -> str:
    name = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", name)


def _is_no_class(name: str, names: Collection[str]) -> bool:
    """A dash is a class beside a plus, `None` beside `Mild`, and any of them beside only one other class."""
    meaning = _meaning(name)
    if _MISSING_WORDS.fullmatch(meaning.strip("[]")):
        return True
    if len(names) <= 2:
        return False
    if meaning in _DASHES:
        return not any("+" in other for other in names)
    return meaning in _UNKNOWN or (
        name == "None" and not any(other.istitle() for other in names if other != name)
    )


def _is_missing(name: str, names: Collection[str], field: str) -> bool:
    meaning = _meaning(name)
    if meaning in _MISSING or len(name) > LONGEST_NAME:
        return True
    # A subgroup of those whose site is not known is worth a report. As a class or a patient it is a fiction.
    return field in ("labels", "groups") and (
        bool(_MISSING_SIGNS.fullmatch(meaning)) or _is_no_class(name, names)
    )


def absent_labels(values: Sequence[str]) -> set[str]:
    """Give those of the values that say that a label is not known yet."""
    return {
        name
        for name in set(values)
        if _is_missing(name, (), "labels") or _meaning(name) in ("pending", "tbd")
    }


def check_present(
    values: Sequence[str],
    ids: Sequence[str],
    field: str,
    *,
    classes: Collection[str] = (),
) -> None:
    """Refuse values that stand for a missing one. A trained model's `classes` never do."""
    names = set(values)
    if missing := {
        name for name in names - set(classes) if _is_missing(name, names, field)
    }:
        lacking = [
            name for name, value in zip(ids, values, strict=True) if value in missing
        ]
        words = sorted(
            name
            for name in missing
            if _meaning(name) not in _MISSING and len(name) <= LONGEST_NAME
        )
        raise InvalidInputError(
            f"{field}: missing (empty, NA or the like) or longer than {LONGEST_NAME} characters for "
            f"{listing(lacking)}. Fill them in, or leave those objects out."
            + (
                f" {listing(words)} counts as missing; if it is a real name, spell it otherwise."
                if words
                else ""
            )
        )


def label_warnings(classes: Sequence[str]) -> list[str]:
    """Warn of classes whose names could also stand for a missing label."""
    doubtful = [name for name in classes if _meaning(name) in _DOUBTFUL]
    if not doubtful or len(classes) <= 2:
        return []
    return [
        f"{listing(doubtful)} was taken as a class. If it means that the label is missing, leave those objects out."
    ]


def encode(
    values: Sequence[str], ids: Sequence[str], field: str
) -> tuple[list[str], Ints]:
    """The sorted names, and each object's code."""
    check_present(values, ids, field)
    names = sorted(set(values))
    first_spelling: dict[str, str] = {}
    for name in names:
        if (other := first_spelling.setdefault(_meaning(name), name)) != name:
            raise InvalidInputError(
                f"{field}: {quoted(other)} (object {quoted(ids[values.index(other)])}) and {quoted(name)} (object "
                f"{quoted(ids[values.index(name)])}) differ only in case, spacing or number format. "
                "Spell them alike if they are one, or clearly apart if they are two."
            )
    code_of = {name: code for code, name in enumerate(names)}
    return names, np.array([code_of[value] for value in values], np.int64)


def encode_as(values: Sequence[str], classes: Sequence[str], field: str) -> Ints:
    """Codes among known classes, which `encode` has already kept clearly apart."""
    code_of = {_meaning(name): code for code, name in enumerate(classes)}
    codes = {value: code_of.get(_meaning(value)) for value in sorted(set(values))}
    if unknown := [value for value, code in codes.items() if code is None]:
        raise InvalidInputError(
            f"{field}: {listing(unknown)} is not among the classes, {listing(classes)}."
        )
    return np.array([codes[value] for value in values], np.int64)


def positive_code(classes: Sequence[str], positive_class: str | None) -> int:
    """Which of two classes is positive. With another number of classes the answer is unused."""
    if len(classes) > 2 and positive_class is not None:
        raise InvalidInputError(
            f"positive_class: it needs exactly two classes, and there are {len(classes)}: {listing(classes)}."
        )
    if len(classes) != 2:
        return 0
    if positive_class is not None:
        return int(encode_as([positive_class], classes, "positive_class")[0])
    meanings = [_meaning(name) for name in classes]
    for negative, positive in (("0", "1"), ("false", "true")):
        if set(meanings) == {negative, positive}:
            return meanings.index(positive)
    question = WhichClassError(
        f"positive_class: which class is positive, {quoted(classes[0])} or {quoted(classes[1])}? "
        "Name the one that the score should rise with, such as the disease."
    )
    question.classes = classes
    raise question

"""Class and group names, from text to codes. Two spellings of one name never become two classes."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from protolvq.data.arrays import Ints
from protolvq.data.ids import LONGEST_NAME
from protolvq.errors import InvalidInputError, listing, quoted

_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>"}


def _meaning(name: str) -> str:
    name = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", name)


def check_present(values: Sequence[str], ids: Sequence[str], field: str) -> None:
    missing = {value for value in set(values) if _meaning(value) in _MISSING or len(value) > LONGEST_NAME}
    if missing:
        lacking = [name for name, value in zip(ids, values, strict=True) if value in missing]
        raise InvalidInputError(
            f"{field}: empty, NA or longer than {LONGEST_NAME} characters for {listing(lacking)}. "
            "Fill them in, or leave those objects out."
        )


def encode(values: Sequence[str], ids: Sequence[str], field: str) -> tuple[list[str], Ints]:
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
        raise InvalidInputError(f"{field}: {listing(unknown)} is not among the classes, {listing(classes)}.")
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
    raise InvalidInputError(
        f"positive_class: which class is positive, {quoted(classes[0])} or {quoted(classes[1])}? "
        "Name the one that the score should rise with, such as the disease."
    )

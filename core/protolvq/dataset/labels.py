"""Class and group names, from text to codes.

Two spellings of one name never become two classes, and a word for a missing value never
becomes one.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from protolvq.dataset.arrays import Ints
from protolvq.dataset.ids import LONGEST_NAME
from protolvq.dataset.missing import UNKNOWN_ELSEWHERE
from protolvq.errors import (
    Choice,
    InvalidInputError,
    Question,
    asking,
    choice,
    listing,
    question,
    quoted,
)

# All of these are matched against a name's `_canonical` form.

# Missing in any field.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>"}
# Missing among labels and groups: what databases and spreadsheets write.
_MISSING_SIGNS = re.compile(
    r"null|\\n|\?+|\.+|\.[a-z_]|<null>|\(null\)|n\.a\.?"
    r"|#(div/0!|ref!|value!|name\?|num!|null!|nv)"
)
# Likewise the terms of the sequence archives (INSDC), and their like in clinical
# exports.
_MISSING_WORDS = re.compile(
    r"not_?(applicable|collected|provided|available|reported|recorded|known|specified)"
    r"|restricted_?access|missing(:.*)?|\(blank\)|no_?data"
)
# Tests of resistance that disagree, as DRIAMS counts them: R(1), S(1).
_DISAGREEING_TESTS = re.compile(r"[ris]\(\d+\)(,[ris]\(\d+\))+")
# Missing or not, depending on the other names.
_DASHES = {"-", "--", "---", "\u2013", "\u2014"}
_UNKNOWN = {"unknown", "unk", "unspecified"}
# These may be a class, and so are asked about.
_PERHAPS_MISSING = {
    "none",
    "nd",
    "n.d.",
    "tbd",
    "pending",
    "undetermined",
    "notdone",
    "refused",
    "losttofollow-up",
    "losttofollowup",
    "don'tknow",
    *UNKNOWN_ELSEWHERE,
    *_UNKNOWN,
}
# Beside R and S: intermediate, which studies leave out or count as either, and R(2).
_NEITHER_R_NOR_S = re.compile(r"i|[ris]\(\d+\)")
_USUAL_CODE = re.compile(r"-?9+|-1")


def _canonical(name: str) -> str:
    """Give a name without case and spaces, and a whole number without its ".0"."""
    words = unicodedata.normalize("NFKC", name).casefold().split()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", "".join(words))


def _is_missing(name: str, all_names: Collection[str], field: str) -> bool:
    """Tell whether a name, among all those of a field, stands for a missing value."""
    key = _canonical(name)
    if key in _MISSING or len(name) > LONGEST_NAME:
        return True
    # A subgroup of those whose site is not known is worth a report. As a class or a
    # patient it is a fiction.
    if field not in ("labels", "groups"):
        return False
    if _MISSING_SIGNS.fullmatch(key) or _MISSING_WORDS.fullmatch(key.strip("[]")):
        return True
    if _DISAGREEING_TESTS.fullmatch(key):
        return True

    # Beside only one other class, any of the following is a class too.
    if len(all_names) <= 2:
        return False
    if key in _DASHES:
        # A dash is a class beside a plus.
        return not any("+" in other for other in all_names)
    if name == "None":
        # It is a class beside `Mild`.
        return not any(other.istitle() for other in all_names if other != name)
    return key in _UNKNOWN


def absent_labels(values: Sequence[str]) -> set[str]:
    """Give those of the values that say that a label is not known yet."""
    return {
        name
        for name in set(values)
        if _is_missing(name, (), "labels") or _canonical(name) in ("pending", "tbd")
    }


def missing_names(
    values: Collection[str], field: str, *, classes: Collection[str] = ()
) -> set[str]:
    """Find the values that stand for a missing one. Known `classes` never do."""
    names = set(values)
    return {name for name in names - set(classes) if _is_missing(name, names, field)}


def may_be_a_class(name: str) -> bool:
    """Tell a word for a missing value from a plain blank, which is never a class."""
    return _canonical(name) not in _MISSING and len(name) <= LONGEST_NAME


def perhaps_missing(classes: Collection[str]) -> list[str]:
    """Find the classes, beside two others, whose names could also mean unknown."""
    doubtful = [name for name in classes if _canonical(name) in _PERHAPS_MISSING]
    if "None" in doubtful or "none" in doubtful:
        # It is a grade beside "mild", and an outcome beside "relapse".
        has_words = any(name[:1].isalpha() for name in classes if name not in doubtful)
        if has_words:
            doubtful = [name for name in doubtful if _canonical(name) != "none"]
    doubtful += _unclear_resistances(set(classes) - set(doubtful))
    return doubtful if len(classes) - len(doubtful) >= 2 else []


def _unclear_resistances(classes: set[str]) -> list[str]:
    """Find I and the like, where the only other classes are R and S."""
    unclear = {name for name in classes if _NEITHER_R_NOR_S.fullmatch(_canonical(name))}
    others = classes - unclear - missing_names(classes, "labels")
    are_resistances = set(map(_canonical, others)) == {"r", "s"}
    return sorted(unclear) if are_resistances else []


def is_usual_code(number: float) -> bool:
    """Tell a number such as 99 or -1, which among words can hardly be a class."""
    return _USUAL_CODE.fullmatch(f"{number:g}") is not None


def skipping() -> Choice:
    """Make the choice that leaves out the objects without a label."""
    return choice("Leave those objects out", unlabelled="skip")


def class_sizes(values: Sequence[str]) -> dict[str, int]:
    """Count the objects of each class, in the order of the classes' names."""
    return dict(sorted(Counter(values).items()))


def check_present(
    values: Sequence[str],
    ids: Sequence[str],
    field: str,
    *,
    classes: Collection[str] = (),
) -> None:
    """Refuse values that stand for a missing one. Known `classes` never do."""
    missing = missing_names(values, field, classes=classes)
    if not missing:
        return

    by_object = zip(ids, values, strict=True)
    lacking = [object_id for object_id, value in by_object if value in missing]
    message = (
        f"{field}: missing (empty, NA or the like) or longer than {LONGEST_NAME} "
        f"characters for {listing(lacking)}. Fill them in, or leave those objects out."
    )
    less_obvious = sorted(filter(may_be_a_class, missing))
    if less_obvious:
        message += (
            f" {listing(less_obvious)} counts as missing; if it is a real name, spell "
            "it otherwise."
        )
    raise InvalidInputError(message)


def encode(
    values: Sequence[str],
    ids: Sequence[str],
    field: str,
    *,
    classes: Collection[str] = (),
) -> tuple[list[str], Ints]:
    """Give the sorted names, and each object's code: its name's place among them.

    Missing values are refused unless they are known `classes`, and so are two
    spellings of one name.
    """
    check_present(values, ids, field, classes=classes)
    names = sorted(set(values))
    first_spelling: dict[str, str] = {}
    for name in names:
        first = first_spelling.setdefault(_canonical(name), name)
        if first != name:
            raise InvalidInputError(
                f"{field}: {quoted(first)} (object {quoted(ids[values.index(first)])}) "
                f"and {quoted(name)} (object {quoted(ids[values.index(name)])}) "
                "differ only in case, spacing or number format. "
                "Spell them alike if they are one, or clearly apart if they are two."
            )
    code_of = {name: code for code, name in enumerate(names)}
    return names, np.array([code_of[value] for value in values], np.int64)


def encode_as(values: Sequence[str], classes: Sequence[str], field: str) -> Ints:
    """Give each value's code among known classes, in whatever spelling.

    That is safe, since `encode` has already kept the classes clearly apart.
    """
    code_of_key = {_canonical(name): code for code, name in enumerate(classes)}
    names = sorted(set(values))
    code_of = {name: code_of_key.get(_canonical(name)) for name in names}
    unknown = [name for name in names if code_of[name] is None]
    if unknown:
        raise InvalidInputError(
            f"{field}: {listing(unknown)} is not among the classes, {listing(classes)}."
        )
    return np.array([code_of[value] for value in values], np.int64)


def positive_code(classes: Sequence[str], positive_class: str | None) -> int:
    """Give the code of the positive one of two classes, or ask which it is.

    With another number of classes the answer is unused.
    """
    if len(classes) > 2 and positive_class is not None:
        raise InvalidInputError(
            "positive_class: it needs exactly two classes, and there are "
            f"{len(classes)}: {listing(classes)}."
        )
    if len(classes) != 2:
        return 0
    if positive_class is not None:
        codes = encode_as([positive_class], classes, "positive_class")
        return int(codes[0])

    usual = usual_positive(classes)
    if usual is None:
        raise asking(*positive_questions(classes))
    return usual


def usual_positive(classes: Sequence[str]) -> int | None:
    """Give the place of 1 beside 0, or of true beside false."""
    keys = [_canonical(name) for name in classes]
    for negative, positive in (("0", "1"), ("false", "true")):
        if set(keys) == {negative, positive}:
            return keys.index(positive)
    return None


def positive_questions(classes: Sequence[str]) -> list[Question]:
    """Ask which of two classes is positive, unless their names say it."""
    if len(classes) != 2 or usual_positive(classes) is not None:
        return []
    text = (
        f"Which class is positive, {quoted(classes[0])} or {quoted(classes[1])}? "
        "It is the one that the score should rise with, such as the disease."
    )
    choices = [choice(name, positive_class=name) for name in classes]
    return [question(None, text, *choices)]

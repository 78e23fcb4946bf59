"""Checks and matches ids, and tells the columns that hold them by their names.

Ids are opaque text. They are joined exactly, and near misses are only ever suggested.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from protolvq.errors import InvalidInputError, listing, quoted

LONGEST_NAME = 1000
"""Of an id, a feature or a class, in characters."""

NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
"""Of a model's name."""
NAME_RULE = (
    "use up to 64 letters, digits, dots, hyphens and underscores, without spaces, and "
    "begin with a letter or digit."
)

_PATIENT = (
    "patient|pat|pt|subject|subj|participant|person|individual|donor|host|animal|mouse"
    "|family|hostsubject"
)
_NUMBER = "id|no|nr|num|number|code|identifier"
# These three match a column's name as `_alphanumeric` gives it.
_PATIENT_COLUMN = re.compile(
    rf"({_PATIENT})({_NUMBER}|name)?|u?subjid|pid|mrn"
    rf"|(medicalrecord|hospital|nhs)({_NUMBER})"
)
_OBJECT_COLUMN = re.compile(
    rf"(sample|specimen|record|case|study|lab|accession|serial|row)({_NUMBER})"
    r"|accession|barcode"
)
_NAME_COLUMN = re.compile(
    rf"({_PATIENT}|full|first|last|given|sur|vor|nach|maiden)?(name|nom|nombre)s?"
    rf"|{_PATIENT}"
)
# As in "id", "visit_id" and "visitID", but not "lipid".
_ENDS_IN_ID = re.compile(r"(?i:(.+[ _.-])?id)|.+[a-z]I[Dd]")

# What pandas, R and people call a column of row numbers, as `_alphanumeric` gives it.
_ROW_NUMBER_COLUMN = re.compile(
    r"(unnamed|column|x|level|indexlevel)?\d*|index|idx|n|no|nr"
    rf"|row({_NUMBER}|index|name)?s?|line(no|nr|number)?"
)

_DIGITS = re.compile(r"\d+")
# What sets a path's next part apart, or the number of a spectrum in its file.
_PATH_STEP = re.compile(r"/|#(?=\d+$)")

# A letter, and then at least two more letters or marks such as those of "O'Neil, J.".
_PERSONAL_NAME = re.compile(r"[^\W\d_]([^\W\d_]|[ ,.'\u2019-]){2,}")
_MOST_WORDS_IN_NAME = 5
# So few different values may be categories, such as the names of hospitals.
_MOST_CATEGORIES = 9

_MOST_IDS_TRIED_FOR_HINT = 1000
_MOST_PAIRS_IN_HINT = 3


def name_key(name: str) -> str:
    """Give the form in which names are compared: without case, spacing or a first #."""
    words = name.casefold().lstrip("# ").split()
    return " ".join(words)


def name_shape(name: str) -> str:
    """Give the form that numbered names share: S0 for both S1 and S12."""
    return _DIGITS.sub("0", name)


def _alphanumeric(name: str) -> str:
    """Give a name's letters and digits, without case."""
    return re.sub(r"[\W_]", "", name.casefold())


def names_patients(column: str, *, or_records: bool = False) -> bool:
    """Tell whether a column's name is one that patients' ids go by.

    `or_records` adds `record_id`, since REDCap calls its patients records.
    """
    key = _alphanumeric(column)
    if or_records and key == "recordid":
        return True
    return _PATIENT_COLUMN.fullmatch(key) is not None


def suggests_ids(column: str) -> bool:
    """Tell whether a column's name is one that any kind of id goes by."""
    if names_patients(column) or _OBJECT_COLUMN.fullmatch(_alphanumeric(column)):
        return True
    return _ENDS_IN_ID.fullmatch(column) is not None


def names_row_numbers(column: str) -> bool:
    """Tell whether a column has no name, or one that row numbers go by."""
    return _ROW_NUMBER_COLUMN.fullmatch(_alphanumeric(column)) is not None


def holds_peoples_names(column: str, cells: Collection[object]) -> bool:
    """Tell a column of people's names, by its heading and by how it is written."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]
    is_headed = _NAME_COLUMN.fullmatch(_alphanumeric(column)) is not None
    n_names = sum(_is_personal_name(text, is_headed=is_headed) for text in texts)
    if 2 * n_names <= len(cells):
        return False
    return is_headed or len(set(texts)) > max(_MOST_CATEGORIES, len(texts) / 10)


def _is_personal_name(text: str, *, is_headed: bool) -> bool:
    """Tell a name. Unless the heading announces one, it must read like "Ann Lee"."""
    words = re.split(r",? +|,", text)
    if not is_headed:
        is_full_name = len(words) > 1 and words[0].istitle() and words[-1].istitle()
        if not is_full_name:
            return False
    if len(words) > _MOST_WORDS_IN_NAME:
        return False
    return _PERSONAL_NAME.fullmatch(text) is not None


def counts_rows(cells: list[str]) -> bool:
    """Tell cells that only number the rows, from 0 or from 1."""
    for first in (0, 1):
        if cells == [str(first + row) for row in range(len(cells))]:
            return True
    return False


def check_names(names: Sequence[str], field: str) -> None:
    """Refuse empty, overlong and repeated ids or feature names."""
    for number, name in enumerate(names, start=1):
        if not name.strip():
            problem = "empty"
        elif len(name) > LONGEST_NAME:
            problem = f"longer than {LONGEST_NAME} characters"
        else:
            continue
        raise InvalidInputError(
            f"{field}: entry {number} is {problem}. Give each one a name."
        )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InvalidInputError(
            f"{field}: duplicate {listing(repeated)}. Each may appear only once."
        )


def positions(
    wanted: Sequence[str], offered: Sequence[str], wanted_in: str, offered_in: str
) -> list[int]:
    """Find where each wanted id stands among those offered.

    Further offered ids are allowed, and only those may repeat. `wanted_in` and
    `offered_in` name the two sides in a refusal.
    """
    position_of = {name: position for position, name in enumerate(offered)}
    missing = [name for name in wanted if name not in position_of]
    if missing:
        wanted_set = set(wanted)
        spare = [name for name in offered if name not in wanted_set]
        other_side = f" Only in {offered_in}: {listing(spare)}." if spare else ""
        hint = near_match_hint(missing, spare)
        remedy = hint or f" Add the missing ones to {offered_in}."
        raise InvalidInputError(
            f"Unmatched ids. In {wanted_in} but missing from {offered_in}: "
            f"{listing(missing)}.{other_side}{remedy}"
        )
    if len(position_of) < len(offered):
        wanted_set = set(wanted)
        check_names([name for name in offered if name in wanted_set], offered_in)
    return [position_of[name] for name in wanted]


def enclosing_ids(path: str) -> list[str]:
    """Give a path and all that it lies in, longest first: s1/A1#2, s1/A1 and s1."""
    ends = [match.start() for match in _PATH_STEP.finditer(path)]
    return [path, *(path[:end] for end in reversed(ends))]


def near_match_hint(wanted: Sequence[str], offered: Sequence[str]) -> str:
    """Give sentences to append to a refusal, about ids that nearly match, or ""."""
    offered_as = {_loose_form(name): name for name in offered}
    pairs = []
    for name in wanted[:_MOST_IDS_TRIED_FOR_HINT]:
        match = offered_as.get(_loose_form(name))
        if match is not None:
            pairs.append((name, match))
    if not pairs:
        return ""
    shown = ", ".join(
        f"{quoted(name)} and {quoted(match)}"
        for name, match in pairs[:_MOST_PAIRS_IN_HINT]
    )
    return (
        f" Did you mean these to match: {shown}? Ids are compared exactly; R renames "
        "columns unless check.names=FALSE, and spreadsheets drop leading zeros."
    )


def _loose_form(name: str) -> str:
    """Undo what R, spreadsheets and file names do to ids."""
    name = name.strip().casefold()
    # The endings of sequence files, and the ".0" of a number that became a float.
    name = re.sub(r"(\.(gz|f(ast)?[aq]|fna|0))+$", "", name)
    name = re.sub(r"[\W_]", "", name)
    # R puts an X before a digit, and spreadsheets drop leading zeros.
    return re.sub(r"^x?0*(?=\d)", "", name)

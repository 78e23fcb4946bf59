"""Ids are opaque text. They are joined exactly, and near misses are only ever suggested."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from protolvq.errors import InvalidInputError, listing, quoted

LONGEST_NAME = 1000
_PATIENT = "patient|pat|pt|subject|subj|participant|person|individual|donor|host|animal|mouse|family|hostsubject"
_NUMBER = "id|no|nr|num|number|code|identifier"
_PATIENT_COLUMN = re.compile(
    rf"({_PATIENT})({_NUMBER}|name)?|u?subjid|pid|mrn|(medicalrecord|hospital|nhs)({_NUMBER})"
)
_OBJECT_COLUMN = re.compile(
    rf"(sample|specimen|record|case|study|lab|accession|serial|row)({_NUMBER})|accession|barcode"
)
_NAME_COLUMN = re.compile(
    rf"({_PATIENT}|full|first|last|given|sur|vor|nach|maiden)?(name|nom|nombre)s?|{_PATIENT}"
)
_PERSON = re.compile(r"[^\W\d_]([^\W\d_]|[ ,.'\u2019-]){2,}")
_ENDS_IN_ID = re.compile(r"(?i:(.+[ _.-])?id)|.+[a-z]I[Dd]")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def names_patients(column: str, *, or_records: bool = False) -> bool:
    """Tell whether a column's name is one that patients' ids go by. REDCap calls them records."""
    return _PATIENT_COLUMN.fullmatch(_letters(column)) is not None or (
        or_records and _letters(column) == "recordid"
    )


def holds_peoples_names(column: str, cells: Collection[object]) -> bool:
    """Tell a column of people's names, by its heading and by how its cells are written."""
    filled = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]
    is_headed = _NAME_COLUMN.fullmatch(_letters(column)) is not None

    def is_name(cell: str) -> bool:
        words = re.split(r",? +|,", cell)
        is_written_so = is_headed or (
            len(words) > 1 and words[0].istitle() and words[-1].istitle()
        )
        return is_written_so and len(words) < 6 and _PERSON.fullmatch(cell) is not None

    return 2 * sum(map(is_name, filled)) > len(cells) and (
        is_headed or len(set(filled)) > max(9, len(filled) / 10)
    )


def suggests_ids(column: str) -> bool:
    """Tell whether a column's name is one that any kind of id goes by."""
    return names_patients(column) or bool(
        _OBJECT_COLUMN.fullmatch(_letters(column)) or _ENDS_IN_ID.fullmatch(column)
    )


def check_names(names: Sequence[str], field: str) -> None:
    """Refuse empty, overlong and repeated ids or feature names."""
    for position, name in enumerate(names):
        if not name.strip() or len(name) > LONGEST_NAME:
            problem = (
                "empty"
                if not name.strip()
                else f"longer than {LONGEST_NAME} characters"
            )
            raise InvalidInputError(
                f"{field}: entry {position + 1} is {problem}. Give each one a name."
            )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InvalidInputError(
            f"{field}: duplicate {listing(repeated)}. Each may appear only once."
        )


def _loosely(name: str) -> str:
    """Undoes what R, spreadsheets and file names do to ids."""
    name = re.sub(r"(\.(gz|f(ast)?[aq]|fna|0))+$", "", name.strip().casefold())
    return re.sub(r"^x?0*(?=\d)", "", re.sub(r"[\W_]", "", name))


def near_match_hint(wanted: Sequence[str], offered: Sequence[str]) -> str:
    by_loose_form = {_loosely(name): name for name in offered}
    pairs = [
        (name, by_loose_form[key])
        for name in wanted[:1000]
        if (key := _loosely(name)) in by_loose_form
    ]
    if not pairs:
        return ""
    shown = ", ".join(
        f"{quoted(name)} and {quoted(other)}" for name, other in pairs[:3]
    )
    return (
        f" Did you mean these to match: {shown}? Ids are compared exactly; R renames columns unless "
        "check.names=FALSE, and spreadsheets drop leading zeros."
    )


def positions(
    wanted: Sequence[str], offered: Sequence[str], wanted_in: str, offered_in: str
) -> list[int]:
    """Where each wanted id stands among those offered. Further offered ids are allowed."""
    position_of = {name: position for position, name in enumerate(offered)}
    if missing := [name for name in wanted if name not in position_of]:
        known = set(wanted)
        spare = [name for name in offered if name not in known]
        other_side = f" Only in {offered_in}: {listing(spare)}." if spare else ""
        raise InvalidInputError(
            f"Unmatched ids. In {wanted_in} but missing from {offered_in}: {listing(missing)}.{other_side}"
            + (
                near_match_hint(missing, spare)
                or f" Add the missing ones to {offered_in}."
            )
        )
    if len(position_of) < len(offered):
        known = set(wanted)
        check_names([name for name in offered if name in known], offered_in)
    return [position_of[name] for name in wanted]


def counts_rows(cells: list[str]) -> bool:
    """Tell cells that only number the rows, from 0 or from 1."""
    return any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))


NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
"""Of a model's name."""
NAME_RULE = "use up to 64 letters, digits, dots, hyphens and underscores, without spaces, and begin with a letter or digit."

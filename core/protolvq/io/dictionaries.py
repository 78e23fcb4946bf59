"""Dictionaries in files: our own as a table or JSON, REDCap's, SPSS's and Stata's."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from pydantic import ValidationError

from protolvq.dataset.dictionary import (
    FIELDS,
    NO_DICTIONARY,
    Column,
    Dictionary,
    codes_as_text,
    values_as_text,
)
from protolvq.dataset.ids import name_key
from protolvq.dataset.keys import check_json_keys
from protolvq.dataset.objects import as_text
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io import redcap
from protolvq.io.csv_text import GUARD, Cell, as_csv, is_like_formula
from protolvq.io.headers import HEAD_ROWS
from protolvq.io.numbers import Numbers
from protolvq.io.row import Row
from protolvq.io.sheet import is_binary_table, read_sheet, read_text
from protolvq.io.source import FileLimits
from protolvq.io.statistics_files import declared_columns, statistics_program

_REPORTED = ("range", "categories", "gaps", "note")
_FREE_TEXT = (
    "description",
    "label",
    "comment",
    "comments",
    "remark",
    "remarks",
    "notes",
)
_IGNORED = (*_REPORTED, "typical", *_FREE_TEXT)
_NAME_HEADINGS = ("name", *redcap.NAME_HEADINGS)
# The value of each limit that limits nothing.
_OPEN_ENDS = {"minimum": -math.inf, "maximum": math.inf}
# R writes this for an empty cell. As a name or as a code for a gap, it is itself.
_R_EMPTY = "NA"
_MAY_BE_NA = ("name", "missing", *redcap.NAME_HEADINGS)

_JSON_START = re.compile(r"\s*(\{|\[\s*[{\]])")
# Such as "98, 99", "97-99" or "1=no 2=yes".
_LIKE_SEVERAL = re.compile(r"[,;\n]|\d[^\d.e]+\d|=.*=")


class DictionaryFile(NamedTuple):
    """What a dictionary's file says.

    Attributes
    ----------
    dictionary : Dictionary
        Its columns, in its order.
    is_foreign : bool
        Whether it was written for another program. It may then describe columns that
        the table lacks, and the sender's options overrule it.
    """

    dictionary: Dictionary
    is_foreign: bool


class _Entry(NamedTuple):
    """What a file says of one column, and where: "line 3", or "entry 2" in JSON."""

    place: str
    fields: dict[str, Any]


def read_dictionary(path: Path, limits: FileLimits) -> DictionaryFile:
    """Read a dictionary: our own or REDCap's, as a table or as JSON.

    Parameters
    ----------
    path : Path
        A table in any format that `read_sheet` takes, a JSON list of objects, or a
        reply that has such a list as its `dictionary`.
    limits : FileLimits
        The largest file to accept.

    Raises
    ------
    InvalidInputError
        If a heading or a cell cannot be understood, or two rows contradict each other.
    """
    if path.is_dir():
        raise InvalidInputError("it is a folder. Send one CSV or JSON file.")
    text = "" if is_binary_table(path) else read_text(path, limits)
    if _JSON_START.match(text):
        entries = _json_entries(text)
    else:
        entries = _table_entries(path, limits)

    if entries and redcap.is_redcap(entries[0].fields):
        return DictionaryFile(_redcap_dictionary(entries), is_foreign=True)
    columns: dict[str, Column] = {}
    for place, fields in entries:
        with _errors_at(place):
            stated = {key: fields[key] for key in fields if key not in _IGNORED}
            _add(columns, Column.model_validate(stated))
    return DictionaryFile(Dictionary(tuple(columns.values())), is_foreign=False)


def brought_dictionary(path: Path, limits: FileLimits) -> Dictionary:
    """Give the dictionary that an SPSS or Stata file holds. Other files have none.

    It describes only the variables with value labels or codes for a gap. Where `type`
    is open, `values` labels only some of the values that occur.
    """
    if path.is_dir() or statistics_program(path) is None:
        return NO_DICTIONARY
    return Dictionary(tuple(declared_columns(path, limits)))


def dictionary_as_csv(columns: Iterable[Column]) -> str:
    """Write a dictionary for editing, with what was observed of each column.

    `read_dictionary` gives the same columns back, but for line breaks in their text.
    """
    return as_csv([*FIELDS, "usual_gaps", *_REPORTED], map(_written_row, columns))


@contextmanager
def _errors_at(place: str) -> Iterator[None]:
    """Say where an entry is wrong."""
    try:
        yield
    except ValidationError as error:
        raise InvalidInputError(f"{place}: {_problem(error)}.") from None
    except InvalidInputError as error:
        problem = str(error).removeprefix("dictionary: ")
        raise error.reworded(f"{place}: {problem}") from None


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ")
    if not first["loc"]:
        return message
    field = first["loc"][0]
    if first["type"] == "missing":
        return f"the {field} is missing"
    if first["type"] == "extra_forbidden":
        return f"{quoted(field)} is not one of {listing(FIELDS)}"
    advice = message.replace("Input should", "it should")
    return f"the {field} is {quoted(first['input'])}, but {advice}"


def _add(columns: dict[str, Column], column: Column) -> None:
    """Add a column, or join it to what an earlier entry said of it."""
    earlier = columns.get(column.name, Column(name=column.name))
    columns[column.name] = Dictionary.of([earlier, column]).columns[0]


def _redcap_dictionary(entries: list[_Entry]) -> Dictionary:
    columns: dict[str, Column] = {}
    forms = []
    for position, (place, fields) in enumerate(entries):
        with _errors_at(place):
            cells = {heading: as_text(cell) for heading, cell in fields.items()}
            field = redcap.read_field(cells)
            for column in redcap.exported_columns(field, is_first=position == 0):
                _add(columns, column)
            if field.form:
                forms.extend(redcap.form_columns(field.form))
    for column in forms:
        columns.setdefault(column.name, column)
    return Dictionary(tuple(columns.values()))


def _json_entries(text: str) -> list[_Entry]:
    try:
        content = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidInputError(
            f"line {error.lineno}: this is not valid JSON ({error.msg})."
        ) from None
    check_json_keys(text.encode(), content, "JSON")
    if isinstance(content, dict):
        content = content.get("dictionary")
    is_list = isinstance(content, list)
    if not is_list or not all(isinstance(fields, dict) for fields in content):
        raise InvalidInputError(
            "in JSON, a dictionary is a list with one object for each column, such as "
            '[{"name": "nyha", "missing": "9"}].'
        )
    numbered = enumerate(content, start=1)
    return [_Entry(f"entry {number}", fields) for number, fields in numbered]


def _table_entries(path: Path, limits: FileLimits) -> list[_Entry]:
    sheet = read_sheet(path, limits, headings=_NAME_HEADINGS)
    rows = list(sheet.rows)
    position = _header_position(rows)
    header = rows[position]
    headings = [name_key(cell) for cell in header.cells]
    is_own = not redcap.is_redcap(headings)
    with _errors_at(f"line {header.line}"):
        _check_headings(headings, is_own=is_own)

    entries = []
    for row in rows[position + 1 :]:
        is_remark = row.is_comment and row.filled == 1
        if is_remark or row.cells == header.cells:
            continue
        place = f"line {row.line}"
        with _errors_at(place):
            _check_row(row, headings, sheet.separator)
            fields = _fields_of(row, headings)
            entries.append(_Entry(place, _with_lists(fields) if is_own else fields))
    return _with_limits(entries, sheet.separator) if is_own else entries


def _header_position(rows: list[Row]) -> int:
    """Find the header below any titles: of the rows with `name`, the most like one."""
    n_known = {}
    for position, row in enumerate(rows[:HEAD_ROWS]):
        keys = set(map(name_key, row.cells))
        if redcap.is_redcap(keys):
            return position
        if "name" in keys:
            n_known[position] = len(keys.intersection(FIELDS))
    if not n_known:
        raise InvalidInputError(
            "no row is a dictionary's header. It needs the heading 'name', and any of "
            f"{listing(FIELDS[1:])}. REDCap's own data dictionary is read too."
        )
    return max(n_known, key=lambda position: n_known[position])


def _check_headings(headings: list[str], *, is_own: bool) -> None:
    counts = Counter(filter(None, headings))
    unknown = [
        name for name in counts if name not in (*FIELDS, "usual_gaps", *_IGNORED)
    ]
    if unknown and is_own:
        raise InvalidInputError(
            f"the heading {listing(unknown)} is not one of {listing(FIELDS)}. "
            "Free text can stand under 'description'."
        )
    repeated = [name for name in counts if counts[name] > 1 and name not in _IGNORED]
    if repeated:
        raise InvalidInputError(f"the heading {listing(repeated)} is repeated.")


def _check_row(row: Row, headings: list[str], separator: str | None) -> None:
    if row.is_comment:
        raise InvalidInputError(
            "it begins with #. Delete it if it is a comment. If that is the column's "
            "name, put an apostrophe before it."
        )
    # R and pandas number the rows in a first column without a heading.
    under_no_heading = [
        cell
        for place, cell in enumerate(row.cells)
        if place >= len(headings) or (place > 0 and not headings[place])
    ]
    if "".join(under_no_heading).strip():
        raise InvalidInputError(
            "a cell stands under no heading. Quote cells that hold the separator."
        )
    if separator == "|" and row.width < len(headings):
        raise InvalidInputError(
            "it has too few cells to tell the bars between cells from those between "
            "values. Save the file with commas."
        )


def _fields_of(row: Row, headings: list[str]) -> dict[str, str]:
    """Give a row's cells by heading, as they were before they were guarded."""
    fields = dict.fromkeys(filter(None, headings), "")
    for heading, cell in zip(headings, map(str.strip, row.cells), strict=False):
        is_empty = cell == _R_EMPTY and heading not in _MAY_BE_NA
        if heading and not is_empty:
            fields[heading] = cell.removeprefix(GUARD) if _needs_guard(cell) else cell
    return fields


def _needs_guard(text: str) -> bool:
    """Tell text that would pass for a formula, a comment or an empty cell.

    Guards before it do not count, so that text which begins with one keeps it.
    """
    bare = text.lstrip(GUARD)
    return is_like_formula(bare) or bare.startswith("#") or bare == _R_EMPTY


def _lacks_bars(text: str) -> bool:
    """Tell what looks like several items, but would be read as one."""
    return "|" not in text and _LIKE_SEVERAL.search(text) is not None


def _with_lists(cells: dict[str, str]) -> dict[str, Any]:
    """Check the cells that list codes, and drop the meanings of those for a gap."""
    for field in ("values", "missing"):
        if _lacks_bars(cells.get(field, "")):
            raise InvalidInputError(
                f"{quoted(cells[field])} under {quoted(field)} looks like several. "
                "List each, with bars between them, as in 98|99 or 1=no|2=yes. If it "
                "is only one, end it with a bar."
            )
    # Only `values` takes "99=unknown" apart.
    gaps = Column.model_validate({"name": "missing", "values": cells.get("missing")})
    return {**cells, "missing": tuple(value.code for value in gaps.values)}


def _with_limits(entries: list[_Entry], separator: str | None) -> list[_Entry]:
    """Read the minima and maxima, all under one decimal mark."""
    ends = list(_OPEN_ENDS)

    def describe(row: int, column: int) -> str:
        return f"{entries[row].place}: the {ends[column]}"

    numbers = Numbers(separator, describe)
    for entry in entries:
        numbers.add([entry.fields.get(end, "") for end in ends])
    table = numbers.finish().reshape(-1, len(ends)).tolist()

    read = []
    for entry, row in zip(entries, table, strict=True):
        fields = dict(entry.fields)
        for end, limit in zip(ends, row, strict=True):
            is_open = math.isnan(limit) or limit == _OPEN_ENDS[end]
            fields[end] = None if is_open else limit
        read.append(_Entry(entry.place, fields))
    return read


def _written_row(column: Column) -> list[Cell]:
    counts = (column.categories or {}).items()
    return [
        _written_text(column.name),
        column.role,
        column.type,
        _written_text(column.unit),
        _written_number(column.minimum),
        _written_number(column.maximum),
        _written_list(values_as_text(column.values)),
        _written_list(codes_as_text(column.missing)),
        "yes" if column.usual_gaps else None,
        " to ".join(map(as_text, column.range or ())),
        " | ".join(f"{name} ({count})" for name, count in counts),
        column.gaps,
        column.note,
    ]


def _written_text(text: str | None) -> str | None:
    if text is not None and _needs_guard(text):
        return GUARD + text
    return text


def _written_list(text: str | None) -> str | None:
    if text is not None and _lacks_bars(text):
        text += "|"
    return _written_text(text)


def _written_number(number: float | None) -> float | None:
    if number is not None and float(number).is_integer():
        return int(number)
    return number

"""REDCap's data dictionary, as the columns of its export of raw values."""

import html
import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from protolvq.dataset.dictionary import Column, Value
from protolvq.dataset.ids import name_key
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.numbers import Numbers
from protolvq.io.value_labels import labelled_values

NAME_HEADINGS = ("variable / field name", "field_name")
"""What heads the fields' names: in the download, and in the API's reply."""
_HEADINGS = {
    "name": NAME_HEADINGS,
    "form": ("form name", "form_name"),
    "kind": ("field type", "field_type"),
    "choices": (
        "choices, calculations, or slider labels",
        "select_choices_or_calculations",
    ),
    "validation": (
        "text validation type or show slider number",
        "text_validation_type_or_show_slider_number",
    ),
    "minimum": ("text validation min", "text_validation_min"),
    "maximum": ("text validation max", "text_validation_max"),
    "identifier": ("identifier?", "identifier"),
}
# Without these, codes would pass for measurements.
_NEEDED = ("name", "kind", "choices")

_FIXED_CHOICES = {
    "yesno": (Value("0", "No"), Value("1", "Yes")),
    "truefalse": (Value("0", "False"), Value("1", "True")),
}
_BOX = (Value("0", "Unchecked"), Value("1", "Checked"))
_SLIDER_ENDS = {"minimum": 0.0, "maximum": 100.0}

# The validations of a text field.
_NUMERIC = re.compile(r"integer|int|float|number(_.*)?")
_NO_MEASUREMENT = re.compile(r"(date|time|email|phone|ssn).*")
_POSTAL_CODE = re.compile(r"(zipcode|postalcode).*")

_BETWEEN_CHOICES = re.compile(r"\||\n|\\n")
# A band such as "<LOD or >ULOQ" is no tag.
_HTML_TAG = re.compile(r"</?([a-z][a-z\d]*)(\s[^<>]*=[^<>]*)?\s*/?>", re.I)
_BREAKING_TAGS = ("br", "p", "div", "li")
# A limit that differs from record to record.
_MOVING = re.compile(r"\[|today|now", re.I)


class Field(NamedTuple):
    """One row of REDCap's dictionary. What it leaves open is empty."""

    name: str
    form: str
    kind: str
    choices: str
    validation: str
    minimum: str
    maximum: str
    identifier: str


def is_redcap(headings: Iterable[str]) -> bool:
    """Tell REDCap's dictionary by its headings."""
    return any(name_key(heading) in NAME_HEADINGS for heading in headings)


def read_field(cells: Mapping[str, str]) -> Field:
    """Read a row, given as its cells by heading."""
    by_key = {name_key(heading): cell.strip() for heading, cell in cells.items()}
    parts = {}
    for part, headings in _HEADINGS.items():
        found = [by_key[heading] for heading in headings if heading in by_key]
        if not found and part in _NEEDED:
            raise InvalidInputError(
                f"REDCap's dictionary lacks the column {quoted(headings[0])}. "
                "Send it as REDCap wrote it."
            )
        parts[part] = found[0] if found else ""
    parts["kind"] = parts["kind"].lower()
    parts["validation"] = parts["validation"].lower()
    return Field(**parts)


def exported_columns(field: Field, *, is_first: bool) -> list[Column]:
    """Describe the columns that a field has in an export.

    A project's first field is its record id, which is always a text field.
    """
    column = Column(name=field.name, usual_gaps=True)
    if is_first and field.kind == "text":
        return [column.updated(role="id")]
    if field.identifier.lower() in ("y", "yes", "1", "true"):
        column = column.updated(role="ignore")
    if field.kind != "checkbox":
        return [_described(column, field)]

    box = column.updated(type="category", values=_BOX)
    return [box.updated(name=_box_name(field, value)) for value in _choices(field)]


def form_columns(form: str) -> list[Column]:
    """Describe the columns in which an export keeps a form's status and time."""
    names = [f"{form}_complete", f"{form}_timestamp"]
    return [Column(name=name, role="ignore", usual_gaps=True) for name in names]


def _described(column: Column, field: Field) -> Column:
    match field.kind:
        case "radio" | "dropdown" | "select":
            return column.updated(type="category", values=_choices(field))
        case "yesno" | "truefalse":
            return column.updated(type="category", values=_FIXED_CHOICES[field.kind])
        case "sql":
            # Its choices are in the project's database.
            return column.updated(type="category")
        case "calc":
            return column.updated(type="number")
        case "slider":
            return column.updated(type="number", **(_SLIDER_ENDS | _bounds(field)))
        case "notes" | "textarea" | "file" | "descriptive":
            return column.updated(role="ignore")
        case "text":
            return _described_text(column, field)
    raise InvalidInputError(
        f"{quoted(field.kind)} is not one of REDCap's types of field."
    )


def _described_text(column: Column, field: Field) -> Column:
    if _NUMERIC.fullmatch(field.validation):
        return column.updated(type="number", **_bounds(field))
    if _NO_MEASUREMENT.fullmatch(field.validation):
        return column.updated(role="ignore")
    if _POSTAL_CODE.fullmatch(field.validation):
        return column.updated(type="category")
    return column


def _bounds(field: Field) -> dict[str, float]:
    """Give the limits that are numbers, rather than `today` or another field."""
    limits = {"minimum": field.minimum, "maximum": field.maximum}
    ends = [end for end in limits if limits[end] and not _MOVING.search(limits[end])]
    if not ends:
        return {}
    # Each field has its own decimal mark. A comma is the usual one between semicolons.
    separator = ";" if field.validation.endswith("comma_decimal") else ","
    numbers = Numbers(separator, lambda _, place: f"the {ends[place]}")
    numbers.add([limits[end] for end in ends])
    pairs = zip(ends, numbers.finish().tolist(), strict=True)
    return {end: limit for end, limit in pairs if math.isfinite(limit)}


def _choices(field: Field) -> tuple[Value, ...]:
    """Read "1, No | 2, Yes, often". Only the first comma ends a code."""
    labels = {}
    for item in _BETWEEN_CHOICES.split(field.choices):
        code, _, label = item.partition(",")
        if code.strip():
            labels[code.strip()] = html.unescape(_HTML_TAG.sub(_tag_as_text, label))
    return labelled_values(labels)


def _tag_as_text(tag: re.Match[str]) -> str:
    return " " if tag[1].lower() in _BREAKING_TAGS else ""


def _box_name(field: Field, value: Value) -> str:
    """Name the column of one box: `race___a` for A, and `race____99` for -99."""
    code = re.sub(r"[^a-z0-9]", "_", value.code.lower())
    return f"{field.name}___{code}"

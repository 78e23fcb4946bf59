"""A page's form, as the body that the API's own route would get."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import orjson
from protolvq.answering.target import Target
from protolvq.dataset.cells import as_number
from protolvq.dataset.keys import check_given_once, check_json_keys
from protolvq.dataset.objects import as_text
from protolvq.errors import Choice, InvalidInputError, answered, quoted
from protolvq.kinds.inputs import Inputs
from protolvq.kinds.records.schema import Schema
from protolvq.kinds.table import KINDS
from pydantic import BaseModel, TypeAdapter, ValidationError

from protolvq_service.intake.payload import Payload

# Fields that may have several values.
_LISTS = ("models", "covariate_columns")
# Fields with a name on each line, since a taxon's name may hold any separator.
_LINES = ("required_features",)
# Checkboxes, which a browser sends only when they are ticked.
_FLAGS = ("in_order", "redefine", "keep_overlap")
# Numeric fields, each with the object of the body that holds it, if any.
_NUMBERS = {
    "prevalence": None,
    "horizon": None,
    "min_sensitivity": "operating_point",
    "max_features": "params",
}
# These begin the names of the fields in which one object is typed in.
_VALUE_PREFIX = "value:"
_COVARIATE_PREFIX = "covariate:"
# The field in which a typed sample of abundances has its total.
_TOTAL = "total"
# A field of this name, or with a number after it, holds the choice for a question.
ANSWER = "answer"
_REPEATABLE = (*_LISTS, ANSWER, "class")
# Forms have fields of their own for these options.
_COLUMN_FIELDS = (
    "label_column",
    "id_column",
    "group_column",
    "total_column",
    "time_column",
    "horizon",
    "sample_pattern",
)
_DAMAGED_ANSWER = "An answer to a question is damaged. Load the page again."
_CHOICE = TypeAdapter(Choice)
_MOST_TYPED_VALUES = 100
# 1,234 could be either of two numbers.
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def _parse_number(name: str, text: str) -> float:
    """Read what was entered in the field `name`. A whole number becomes an int."""
    number = as_number(text)
    if number is None or _AMBIGUOUS_NUMBER.fullmatch(text):
        raise InvalidInputError(
            f"{name}: {quoted(text)} is not a plain number. "
            "Write it like 1234.5, without a unit."
        )
    return int(number) if number.is_integer() else number


def _parse_choice(text: str) -> Choice:
    try:
        answer = _CHOICE.validate_json(text)
    except ValidationError:
        raise InvalidInputError(_DAMAGED_ANSWER) from None
    check_json_keys(text.encode(), answer, ANSWER)
    return answer


def _as_row(cells: dict[str, str], *, as_numbers: bool) -> dict[str, object]:
    """Turn typed cells into a row. An empty cell is a missing value."""
    row: dict[str, object] = {}
    for name, text in cells.items():
        if not text:
            row[name] = None
        elif as_numbers:
            row[name] = _parse_number(name, text)
        else:
            row[name] = text
    return row


class Form(NamedTuple):
    """The files of a form, and what was entered in its other fields."""

    payload: Payload
    entered: dict[str, list[str]]

    def get(self, name: str) -> str:
        """Give what one field holds, which may be nothing."""
        return self.entered.get(name, [""])[0].strip()

    def check_single_values(self) -> None:
        """Refuse a second value in a field that takes one."""
        names = [name for name, values in self.entered.items() for _ in values]
        check_given_once((name for name in names if name not in _REPEATABLE), "form")

    @property
    def answers(self) -> list[Choice]:
        """The choices that were made for questions."""
        texts = [
            text
            for name, values in self.entered.items()
            if name.partition(":")[0] == ANSWER
            for text in values
        ]
        return list(map(_parse_choice, texts))

    def with_answers_shown(self) -> Self:
        """Move each answer that names a column into the form's own field for that.

        The form could otherwise show one column, and use another.
        """
        entered = {
            name: values
            for name, values in self.entered.items()
            if name.partition(":")[0] != ANSWER
        }
        for answer in self.answers:
            options = answer["options"]
            if self.get("horizon"):
                # A choice only suggests one, and must not replace what was typed.
                options.pop("horizon", None)
            for name in _COLUMN_FIELDS:
                if name in options and name in entered:
                    entered[name] = [str(options.pop(name))]
            if options:
                entered.setdefault(ANSWER, []).append(orjson.dumps(answer).decode())
        return self._replace(entered=entered)

    def _cells(self, prefix: str) -> dict[str, str]:
        """Give the fields whose names have this prefix, under the rest of the name."""
        return {
            name.removeprefix(prefix): self.get(name)
            for name in self.entered
            if name.startswith(prefix)
        }

    def _request_fields(self, request: type[BaseModel]) -> dict[str, Any]:
        """Give the options that were filled in, as fields of this kind of request."""
        fields: dict[str, Any] = {}
        for name in self.entered:
            text = self.get(name)
            if not text:
                continue
            if name in _NUMBERS:
                number = _parse_number(name, text)
                holder = _NUMBERS[name]
                if holder:
                    fields[holder] = {name: number}
                else:
                    fields[name] = number
            elif name not in request.model_fields:
                continue
            elif name in _LISTS:
                fields[name] = self.entered[name]
            elif name in _LINES:
                lines = map(str.strip, text.splitlines())
                fields[name] = [line for line in lines if line]
            elif name in _FLAGS:
                fields[name] = True
            else:
                fields[name] = text
        return fields

    def _with_answers(self, fields: dict[str, Any]) -> dict[str, Any]:
        try:
            return answered(fields, *self.answers)
        except TypeError:
            raise InvalidInputError(_DAMAGED_ANSWER) from None

    def _typed_object(self, kind: str) -> dict[str, Any]:
        """Give the request's fields for the object that was typed in, if any."""
        values = self._cells(_VALUE_PREFIX)
        if not values:
            return {}
        if not any(values.values()):
            raise InvalidInputError("No value was entered. Fill in the fields.")
        is_numeric = kind in KINDS and KINDS[kind].tensor == "numbers"
        covariates = _as_row(self._cells(_COVARIATE_PREFIX), as_numbers=False)
        object_id = self.get("id")
        totals = None
        if _TOTAL in self.entered:
            total = self.get(_TOTAL)
            totals = [_parse_number(_TOTAL, total) if total else None]
        return {
            kind: [_as_row(values, as_numbers=is_numeric)],
            "covariates": [covariates] if covariates else None,
            "totals": totals,
            "ids": [object_id] if object_id else None,
            "row_numbers": False,
        }

    def as_payload(self, request: type[BaseModel], **fixed: object) -> Payload:
        """Write the form as the body of this kind of request, and give that body.

        The file `data` is of the kind that the field `kind` names. The fields in
        `fixed` override the form's.
        """
        if not self.entered:
            return self.payload
        fields = self._with_answers(self._request_fields(request))
        kind = self.get("kind")
        if kind not in KINDS and issubclass(request, Inputs):
            raise InvalidInputError("kind: say what the file holds.")
        files = {
            kind if name == "data" else name: path
            for name, path in self.payload.files.items()
        }
        typed_object = self._typed_object(kind)
        # A form without a kind is about outcomes, whose file is that of labels.
        needed_file = kind or "labels"
        if not typed_object and needed_file not in files:
            raise InvalidInputError("data: choose a file.")
        self.payload.content.write_bytes(orjson.dumps(fields | typed_object | fixed))
        return self.payload._replace(files=files)


def payload_digest(payload: Payload, salt: Sequence[str]) -> str:
    """Hash all that a body asks, whatever the order of its fields."""
    files = {}
    for name, path in payload.files.items():
        with path.open("rb") as file:
            files[name] = [path.name, hashlib.file_digest(file, "sha256").hexdigest()]
    fields = orjson.loads(payload.content.read_bytes())
    whole = orjson.dumps([salt, fields, files], option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(whole).hexdigest()


class Input(NamedTuple):
    """A field for one value of an object, which is typed or one of `categories`."""

    field: str
    name: str
    categories: list[str] | None


def _inputs_for(prefix: str, names: Sequence[str], encoding: object) -> list[Input]:
    """Give a field for each name, with its categories where the encoding has some."""
    categories_of = {}
    if isinstance(encoding, Schema):
        categories_of = dict(zip(encoding.names, encoding.categories, strict=True))
    fields = []
    for name in names:
        categories = [as_text(value) for value in categories_of.get(name) or ()]
        fields.append(Input(prefix + name, name, categories or None))
    return fields


def _typed_names(target: Target) -> list[str]:
    """Name the values that make up one object, where those can be typed."""
    space = target.bundle.model.input_space
    if space.kind == "abundances":
        from protolvq.kinds.abundances.assay import compared_taxa, taxa_of

        compared = compared_taxa(space)
        if compared is None:
            return []
        return [taxa_of(space).names[column] for column in compared]
    wanted = space.wanted(target.names)
    if wanted is None or not KINDS[space.kind].has_entry_form:
        return []
    return wanted.names


def inputs(target: Target) -> list[Input]:
    """List the fields that a model needs of one object.

    There are none where its objects cannot be typed, or have too many values.
    """
    model = target.bundle.model
    space = model.input_space
    names = _typed_names(target)
    if not names or len(names) > _MOST_TYPED_VALUES:
        return []
    fields = _inputs_for(_VALUE_PREFIX, names, getattr(space, "encoding", None))
    if space.kind == "abundances":
        fields.append(Input(_TOTAL, "Total of all taxa", None))
    covariates = model.covariates
    if covariates:
        fields += _inputs_for(_COVARIATE_PREFIX, covariates.names, covariates.schema)
    return fields

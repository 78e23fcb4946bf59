"""Numbers as a person types them, and the fields in which one object is typed in."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from protolvq.answering.dictionary import dictionary_of
from protolvq.answering.target import Target
from protolvq.dataset.cells import BOUND, MINUS_SIGN, Cell, plain_number
from protolvq.dataset.decoding import NO_NUMBER, CellReader, Misfit
from protolvq.dataset.dictionary import NO_DICTIONARY, Column, Dictionary
from protolvq.dataset.objects import as_text
from protolvq.errors import InvalidInputError, quoted
from protolvq.kinds.records.schema import Schema
from protolvq.kinds.table import KINDS

# These begin the names of the fields in which one object is typed in.
_VALUE_PREFIX = "value:"
_COVARIATE_PREFIX = "covariate:"
# The field in which a typed sample of abundances has its total.
_TOTAL = "total"
_MOST_TYPED_VALUES = 100
_WITH_COMMA = re.compile(r"[-+]?\d*,\d+(e[-+]?\d+)?", re.I | re.ASCII)
# The mark in 1,234 or 1.234 may stand before decimals or between thousands.
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


class TypedValueError(InvalidInputError):
    """A refusal of what stands in one field of a typed object."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def _bare(text: str) -> str:
    """Give a typed number without a sign of a bound, such as that of <0,5."""
    return BOUND.sub("", text).replace(MINUS_SIGN, "-")


def _has_decimal_comma(text: str) -> bool:
    return _WITH_COMMA.fullmatch(_bare(text)) is not None


def _with_decimal_point(name: str, text: str, *, among_commas: bool = False) -> str:
    """Write a typed number with a point, and refuse one that could be either of two.

    Someone who writes decimal commas in other fields may mean thousands by a point.
    """
    has_comma = _has_decimal_comma(text)
    bare = _bare(text)
    if _MAYBE_THOUSANDS.fullmatch(bare) and (has_comma or among_commas):
        thousands = re.sub("[.,]", "", bare)
        raise InvalidInputError(
            f"{name}: {quoted(text)} could be a fraction or a number of thousands. "
            f"Write {bare}0 for the fraction, or else {thousands}."
        )
    text = text.replace(MINUS_SIGN, "-")
    return text.replace(",", ".") if has_comma else text


def typed_number(name: str, text: str) -> float:
    """Read what was entered in the field `name`. A whole number becomes an int."""
    number = plain_number(_with_decimal_point(name, text))
    if number is None or not math.isfinite(number):
        example = "1234.5, without a unit"
        if text.endswith("%"):
            example = "0.9, for 90%"
        raise InvalidInputError(
            f"{name}: {quoted(text)} is not a plain number. Write it like {example}."
        )
    return int(number) if number.is_integer() else number


class Input(NamedTuple):
    """A field for one value of an object, which is typed or one of `categories`.

    Attributes
    ----------
    field : str
        Its name in the form.
    column : Column
        What the model's dictionary says of it.
    takes_text : bool
        Whether the model reads the cell itself, as in records, or needs a number.
    """

    field: str
    column: Column
    categories: list[str] | None = None
    takes_text: bool = False

    @property
    def hint(self) -> str:
        """Its unit, and which numbers are possible and usual."""
        column = self.column
        facts = []
        if column.unit:
            facts.append(f"in {column.unit}")
        if column.minimum is not None or column.maximum is not None:
            facts.append(f"possible: {column.bounds()}")
        if column.values:
            facts.append(" or ".join(value.in_full for value in column.values))
        elif column.typical:
            low, high = map(as_text, column.typical)
            facts.append(f"mostly {low} to {high}")
        return "; ".join(facts)

    def read(self, text: str, *, among_commas: bool) -> Cell:
        """Give the cell that a typed text stands for, or None for a gap."""
        if not text:
            return None
        if self.categories:
            return text
        name = self.column.name
        try:
            cell = _with_decimal_point(name, text, among_commas=among_commas)
        except InvalidInputError as error:
            raise TypedValueError(self.field, str(error)) from None

        value = CellReader(self.column).read(cell)
        if isinstance(value, Misfit):
            raise TypedValueError(self.field, self._refusal(text, value))
        if self.takes_text:
            return cell
        return value if isinstance(value, float) else None

    def _refusal(self, text: str, misfit: Misfit) -> str:
        name = self.column.name
        if misfit.problem != NO_NUMBER:
            return f"{name} is {quoted(text)}, {misfit.problem}"
        advice = "Write it like 1234.5 or 1234,5, without a unit."
        if self.column.unit:
            advice += f" The model takes it in {self.column.unit}."
        return f"{name}: {quoted(text)} is not a plain number. {advice}"


def _inputs_for(
    prefix: str, names: Sequence[str], encoding: object, dictionary: Dictionary
) -> list[Input]:
    """Give a field for each name, with its categories where the encoding has some."""
    categories_of = {}
    takes_text = isinstance(encoding, Schema)
    if isinstance(encoding, Schema):
        categories_of = dict(zip(encoding.names, encoding.categories, strict=True))
    fields = []
    for name in names:
        categories = [as_text(value) for value in categories_of.get(name) or ()]
        column = dictionary.get(name) or Column(name=name, usual_gaps=True)
        if not categories:
            column = column.updated(type="number")
        fields.append(Input(prefix + name, column, categories or None, takes_text))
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
    dictionary = dictionary_of(target.bundle)
    if space.kind == "abundances":
        # A sample may be given in any unit, so no range holds for its taxa.
        fields = _inputs_for(_VALUE_PREFIX, names, None, NO_DICTIONARY)
        fields.append(Input(_TOTAL, Column(name="Total of all taxa", type="number")))
    else:
        encoding = getattr(space, "encoding", None)
        fields = _inputs_for(_VALUE_PREFIX, names, encoding, dictionary)

    covariates = model.covariates
    if covariates:
        entries = dictionary.of_covariates()
        fields += _inputs_for(
            _COVARIATE_PREFIX, covariates.names, covariates.schema, entries
        )
    return fields


def _row(cells: dict[str, Cell], prefix: str) -> dict[str, Cell]:
    """Give the cells whose fields have this prefix, under the rest of the name."""
    return {
        field.removeprefix(prefix): cell
        for field, cell in cells.items()
        if field.startswith(prefix)
    }


def typed_object(
    kind: str, fields: Sequence[Input], entered: Callable[[str], str]
) -> dict[str, Any]:
    """Give a request's fields for an object. `entered` gives each field's text."""
    numbers = [entered(each.field) for each in fields if not each.categories]
    among_commas = any(map(_has_decimal_comma, numbers))
    cells = {
        each.field: each.read(entered(each.field), among_commas=among_commas)
        for each in fields
    }
    values = _row(cells, _VALUE_PREFIX)
    if all(value is None for value in values.values()):
        raise InvalidInputError("No value was entered. Fill in the fields.")
    covariates = _row(cells, _COVARIATE_PREFIX)
    object_id = entered("id")
    return {
        kind: [values],
        "covariates": [covariates] if covariates else None,
        "totals": [cells[_TOTAL]] if _TOTAL in cells else None,
        "ids": [object_id] if object_id else None,
        "row_numbers": False,
    }

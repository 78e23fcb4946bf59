"""The dictionary, which says what each column of a table means."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from protolvq.dataset.ids import LONGEST_NAME, name_key
from protolvq.errors import InvalidInputError, quoted
from protolvq.stored import Document, Stored

Role = Literal[
    "id", "label", "group", "site", "time", "weight", "feature", "covariate", "ignore"
]
UNUSED_ROLES: tuple[Role, ...] = ("ignore", "time")
"""The roles that leave a column out."""
ColumnType = Literal["number", "category"]
FIELDS = ("name", "role", "type", "unit", "minimum", "maximum", "values", "missing")
"""What a dictionary says of a column, in the order of its file."""

# A backslash makes the next character plain text.
_ITEM = re.compile(r"(?:\\.|[^|])+", re.S)
# The = of a band such as "<=40" belongs to the code.
_CODE_AND_MEANING = re.compile(r"((?:\\.|[^=\\]|(?<=[<>!])=)+)(?<![<>!])=(.+)", re.S)
_ESCAPED = re.compile(r"\\([\\|=])")
_NEEDS_ESCAPE = re.compile(r"[\\|]|(?<![<>!])=")


class Value(NamedTuple):
    """A value of a column: its code, and what that means if it is not plain."""

    code: str
    meaning: str | None = None

    @property
    def name(self) -> str:
        """What a model calls it."""
        return self.meaning or self.code

    @property
    def in_full(self) -> str:
        """Its code with any meaning, such as 1=no, for a person to read."""
        return f"{self.code}={self.meaning}" if self.meaning else self.code

    def with_code_shown(self) -> "Value":
        """Give this value with a meaning that cannot be taken for another's code."""
        return Value(self.code, f"{self.meaning} (code {self.code})")


def _scalar_text(item: object) -> str:
    """Spell a code that JSON may hold as a number."""
    if isinstance(item, bool):
        return str(item).lower()
    if isinstance(item, float) and item.is_integer():
        return str(int(item))
    if not isinstance(item, str | int | float):
        raise ValueError("give text or numbers, such as 1=no|2=yes")
    return str(item)


def _items(given: object) -> list[str]:
    """Split "98|99". A list is already split."""
    if given is None:
        return []
    if isinstance(given, list):
        items = [_scalar_text(item) for item in given]
    else:
        items = _ITEM.findall(_scalar_text(given))
    return [item.strip() for item in items if item.strip()]


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(r"\1", text.strip())


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(r"\\\g<0>", text)


def _read_codes(given: object) -> tuple[str, ...]:
    # A tuple comes from our own code, and holds the codes as they are.
    codes = given if isinstance(given, tuple) else map(_unescaped, _items(given))
    return tuple(dict.fromkeys(codes))


def _read_values(given: object) -> tuple[Value, ...]:
    if isinstance(given, Mapping):
        pairs = given.items()
        return tuple(Value(_scalar_text(code), _scalar_text(to)) for code, to in pairs)
    if isinstance(given, tuple):
        return given
    values = []
    for item in _items(given):
        match = _CODE_AND_MEANING.fullmatch(item)
        if match:
            values.append(Value(_unescaped(match[1]), _unescaped(match[2])))
        else:
            values.append(Value(_unescaped(item)))
    return tuple(values)


def codes_as_text(codes: Iterable[str]) -> str | None:
    """Write codes as the field `missing` holds them."""
    return "|".join(map(_escaped, codes)) or None


def values_as_text(values: Iterable[Value]) -> str | None:
    """Write values as the field `values` holds them."""
    items = []
    for code, meaning in values:
        item = _escaped(code)
        if meaning:
            # Without the space, this would spell a band such as <=40.
            item += " =" if code.endswith(("<", ">", "!")) else "="
            item += _escaped(meaning)
        items.append(item)
    return "|".join(items) or None


_Scalar = str | float | bool
_Codes = Annotated[
    tuple[str, ...],
    PlainValidator(_read_codes, json_schema_input_type=_Scalar | list[_Scalar] | None),
    PlainSerializer(codes_as_text),
]
_Values = Annotated[
    tuple[Value, ...],
    PlainValidator(
        _read_values,
        json_schema_input_type=str | list[_Scalar] | dict[str, _Scalar] | None,
    ),
    PlainSerializer(values_as_text),
]
_Text = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


class Column(BaseModel):
    """What one column means. All but the name may be left open.

    The last five fields only report what training found. They are accepted so that a
    reply's dictionary can be sent back, and are then ignored.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: _Text
    role: Role | None = None
    type: ColumnType | None = None
    unit: _Text | None = None
    minimum: float | None = Field(None, description="The least possible value")
    maximum: float | None = Field(None, description="The greatest possible value")
    values: _Values = Field((), description="The categories, such as 1=no|2=yes")
    missing: _Codes = Field((), description="The codes for a gap, such as 98|99")
    usual_gaps: bool = Field(
        False, description="Whether the usual signs, such as ? and N/A, are gaps too"
    )

    range: list[float] | None = Field(None, description="The observed range")
    categories: dict[str, int] | None = Field(
        None, description="The observed categories, with their counts"
    )
    gaps: int | None = Field(None, description="The observed number of gaps")
    typical: list[float] | None = Field(
        None, description="A rounded range that holds most training values"
    )
    note: str | None = Field(None, description="What was found without being told")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Take an empty cell as left open, and a role or type in any letter case."""
        if not isinstance(given, dict):
            return given
        filled = {}
        for field, value in given.items():
            if isinstance(value, str) and field in ("role", "type"):
                value = value.strip().lower()
            if value is not None and value != "":
                filled[field] = value
        return filled

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        name = quoted(self.name)
        low = self.minimum
        high = self.maximum
        if low is not None and high is not None and low > high:
            raise ValueError(f"the minimum of {name} is above its maximum")
        if self.type == "category" and (low is not None or high is not None):
            raise ValueError(f"{name} is a category, so it has no minimum or maximum")
        codes = [value.code for value in self.values]
        if len(set(codes)) < len(codes):
            raise ValueError(f"the values of {name} repeat a code")
        both = [
            value.code
            for value in self.values
            if value.code in self.missing and value.meaning is None
        ]
        if both:
            raise ValueError(f"{quoted(both[0])} is both a value of {name} and missing")
        return self

    def updated(self, **fields: object) -> Self:
        """Give this column with some fields replaced. They are not checked."""
        return self.model_copy(update=fields)

    @property
    def is_described(self) -> bool:
        """Whether it says what the column holds, and so which signs are its gaps."""
        return bool(self.type or self.values or self.missing)

    def bounds(self) -> str:
        """Say which numbers are possible, such as "1 to 4" or "0 or more"."""
        if self.maximum is None:
            return f"{self.minimum:g} or more"
        if self.minimum is None:
            return f"{self.maximum:g} or less"
        return f"{self.minimum:g} to {self.maximum:g}"

    def stated(self) -> dict[str, Any]:
        """Give the fields that say how the column is read, and are not left open."""
        fields = {field: getattr(self, field) for field in (*FIELDS, "usual_gaps")}
        return {
            field: value
            for field, value in fields.items()
            if value is not None and value != () and value is not False
        }


def contradiction(name: str, field: str, one: object, other: object) -> Exception:
    """Make the refusal of two statements about a column that cannot both hold."""
    return InvalidInputError(
        f"dictionary: the {field} of {quoted(name)} is given both as {quoted(one)} and "
        f"as {quoted(other)}, in the dictionary or by another option. Keep one."
    )


def _checked(fields: Mapping[str, Any]) -> Column:
    try:
        return Column(**fields)
    except ValueError as error:
        problem = str(error).partition("Value error, ")[2].partition(" [type=")[0]
        raise InvalidInputError(f"dictionary: {problem}.") from None


def _combined(one: Column, other: Column) -> Column:
    """Join two statements about a column. Their codes for a gap add up."""
    fields = one.stated()
    for field, value in other.stated().items():
        if field == "missing":
            fields[field] = (*one.missing, *value)
        elif field != "name" and fields.setdefault(field, value) != value:
            shown = [fields[field], value]
            if field == "values":
                shown = [values_as_text(values) for values in shown]
            raise contradiction(one.name, field, *shown)
    return _checked(fields)


@dataclass(frozen=True, eq=False)
class Dictionary(Stored):
    """Columns, which are found by name. Case and spacing count only to break a tie."""

    columns: tuple[Column, ...] = ()

    @classmethod
    def of(cls, entries: Iterable[Column]) -> Self:
        """Join entries, of which several may speak of one column.

        Raises
        ------
        InvalidInputError
            If two contradict each other.
        """
        columns: list[Column] = []
        place_of_name: dict[str, int] = {}
        place_of_key: dict[str, int] = {}
        for entry in entries:
            key = name_key(entry.name)
            place = place_of_name.get(entry.name)
            # Names that differ in case are two columns only if each has its own type.
            if place is None and key in place_of_key:
                is_another = entry.type and columns[place_of_key[key]].type
                place = None if is_another else place_of_key[key]
            if place is None:
                place = len(columns)
                columns.append(Column(name=entry.name))
            columns[place] = _combined(columns[place], entry)
            place_of_name[entry.name] = place
            place_of_key.setdefault(key, place)
        return cls(tuple(columns))

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        # Of a feature and a covariate that share a name, the first is found.
        return {column.name: column for column in reversed(self.columns)}

    @cached_property
    def _by_key(self) -> dict[str, Column]:
        return {name_key(column.name): column for column in self.columns}

    @cached_property
    def has_codes(self) -> bool:
        """Whether some column has codes of its own for a gap."""
        return any(column.missing for column in self.columns)

    @cached_property
    def has_values(self) -> bool:
        """Whether some value may be written as a word, in place of its code."""
        return any(column.values for column in self.columns)

    def get(self, name: str) -> Column | None:
        """Give the column of this name, if there is one."""
        if not self.columns:
            return None
        return self._by_name.get(name) or self._by_key.get(name_key(name))

    def named(self, *roles: Role) -> list[str]:
        """Name the columns that have one of these roles."""
        return [column.name for column in self.columns if column.role in roles]

    def of_covariates(self) -> Self:
        """Give the covariates' entries, since one may share its name with a feature."""
        return type(self)(tuple(each for each in self if each.role == "covariate"))

    def name_keys(self, *roles: Role) -> set[str]:
        """Give the `name_key` of each column that has one of these roles."""
        return set(map(name_key, self.named(*roles)))

    def over(self, defaults: Iterable[Column]) -> Self:
        """Fill in what this dictionary leaves open, from one that it overrules."""
        columns = {column.name: column for column in self.columns}
        for default in defaults:
            own = self.get(default.name)
            if own is None:
                columns.setdefault(default.name, default)
            else:
                columns[own.name] = _overruled(default, own)
        return type(self)(tuple(columns.values()))

    def write(self) -> Document:
        # A table may have 100,000 columns, most of whose fields are open.
        entries = [column.model_dump(exclude_defaults=True) for column in self.columns]
        return {"columns": entries}


def _overruled(default: Column, own: Column) -> Column:
    fields = default.stated() | own.stated()
    fields["missing"] = tuple(dict.fromkeys([*default.missing, *own.missing]))
    if own.type and not own.usual_gaps:
        fields["usual_gaps"] = False
    if own.type == "category":
        fields |= {"minimum": None, "maximum": None}
    elif default.type and (own.minimum is not None or own.maximum is not None):
        fields["type"] = "number"
    return default.updated(**fields)


NO_DICTIONARY = Dictionary()

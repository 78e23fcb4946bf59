"""Writes and reads the stored form of a model's parts.

A part is a frozen dataclass that derives from `Stored`. Its stored form is a dictionary
of its fields, and the fields' annotations declare what is valid::

    classes: Annotated[list[str], Each("classes")]
    weights: Annotated[Floats, Array("prototypes classes", low=0)]

A stored form may come from a client, so reading checks everything. The first field that
names an axis, such as "classes", fixes its length, and all later ones must agree.

The names of these classes' fields are the stored format. To change one, add a step to
`model/legacy/migrations.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Self, cast, get_type_hints

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import CoreSchema, core_schema

Document = dict[str, Any]
"""Arrays and built-in values, never an instance of one of our classes."""
Sizes = dict[str, int]
"""The length of each named axis that has been read so far."""

LARGEST_FLOAT = float(np.finfo(np.float64).max)
SMALLEST_FLOAT = 5e-324
# These axes have one length throughout a model. Any other name binds the fields of one
# class only.
_SHARED_SIZES = ("classes", "prototypes", "features")

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Bounded = Annotated[float, Field(ge=0, le=1e100)]
Share = Annotated[float, Field(ge=0, le=1)]
Probability = Annotated[float, Field(gt=0, lt=1)]


def require(holds: object, what: str) -> None:
    """Refuse the field `what` unless the condition holds."""
    if not holds:
        raise ValueError(f"{what} is not valid")


def _checked_by(check: Callable[[Any, Sizes], Any]) -> CoreSchema:
    """Make pydantic validate a field with `check`, which also gets the known sizes."""

    def validate(value: Any, info: core_schema.ValidationInfo) -> Any:
        return check(value, cast(Sizes, info.context))

    return core_schema.with_info_plain_validator_function(validate)


def _agrees_with_axis(length: int, axis: str, sizes: Sizes) -> bool:
    """Tell whether this is a named axis's length. The first use of a name fixes it."""
    return length == sizes.setdefault(axis, length)


@dataclass(frozen=True)
class Array:
    """Declares a field as an array that is not empty.

    Attributes
    ----------
    axes : str
        One word for each axis. Axes of one name have one length, a number is the length
        itself, and "_" allows any.
    low, high : float
        The range of the values, with both ends.
    dtype : type
        What the values are read as.
    below : str or None
        The name of an axis along which the values are positions. It takes the place of
        `low`, `high` and `dtype`.
    gaps : bool
        Whether values may be NaN.
    """

    axes: str
    low: float = -1e100
    high: float = 1e100
    dtype: type = np.float64
    below: str | None = None
    gaps: bool = False

    def __get_pydantic_core_schema__(
        self, source: object, handler: object
    ) -> CoreSchema:
        return _checked_by(self._read)

    def _read(self, value: Any, sizes: Sizes) -> np.ndarray:
        array = np.array(value, np.float64, order="C")
        self._check_shape(array, sizes)
        if self.below is None:
            self._check_range(array, self.low, self.high)
            return array.astype(self.dtype, copy=False)
        self._check_range(array, 0, sizes[self.below] - 1)
        return array.astype(np.int64, copy=False)

    def _check_shape(self, array: np.ndarray, sizes: Sizes) -> None:
        axes = self.axes.split()
        require(array.ndim == len(axes) and array.size, "its shape")
        for axis, length in zip(axes, array.shape, strict=True):
            if axis.isdecimal():
                require(length == int(axis), "its shape")
            elif axis != "_":
                require(_agrees_with_axis(length, axis, sizes), "its shape")

    def _check_range(self, array: np.ndarray, low: float, high: float) -> None:
        is_valid = (low <= array) & (array <= high)
        if self.gaps:
            is_valid |= np.isnan(array)
        require(is_valid.all(), "its range")


@dataclass(frozen=True)
class Each:
    """Declares a field as a list with one entry for each place along an axis."""

    axis: str
    distinct: bool = True

    def __get_pydantic_core_schema__(
        self, source: object, handler: Callable[[object], CoreSchema]
    ) -> CoreSchema:
        def check(
            entries: Sequence[object], info: core_schema.ValidationInfo
        ) -> Sequence[object]:
            sizes = cast(Sizes, info.context)
            require(_agrees_with_axis(len(entries), self.axis, sizes), "its length")
            if self.distinct:
                require(len(set(entries)) == len(entries), "a repeated entry")
            return entries

        return core_schema.with_info_after_validator_function(check, handler(source))


def _stored_form(value: object) -> object:
    """Give a field's value as arrays and built-in values. A tuple becomes a list."""
    if isinstance(value, Stored):
        return value.write()
    if isinstance(value, BaseModel):
        return value.model_dump()
    if not isinstance(value, list | tuple):
        return value
    if not all(isinstance(entry, str) for entry in value):
        return [_stored_form(entry) for entry in value]
    return list(value) if isinstance(value, tuple) else value


@cache
def _field_validators(cls: type) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: TypeAdapter(hints[field.name]) for field in fields(cls)}


def _read_fields(cls: type, source: Document, sizes: Sizes) -> dict[str, Any]:
    """Check the fields in their declared order, and add new axes to `sizes`."""
    values = {}
    for name, validator in _field_validators(cls).items():
        if name not in source:
            continue
        try:
            values[name] = validator.validate_python(source[name], context=sizes)
        except ValidationError as error:
            message = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise ValueError(f"{name}: {message}") from None
    return values


class Stored:
    """The base of the frozen dataclasses that make up a model.

    A class that can stand where its base is declared names a `tag`, which its stored
    form holds as "type".
    """

    tag: ClassVar[str | None] = None
    own_sizes: ClassVar[tuple[str, ...]] = ()
    """The shared lengths that mean something else within this class."""
    _by_tag: ClassVar[dict[str, type[Any]]] = {}

    def __init_subclass__(cls, tag: str | None = None) -> None:
        if tag is not None:
            cls.tag = tag
            Stored._by_tag[tag] = cls

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: object, handler: object
    ) -> CoreSchema:
        return _checked_by(cls.read)

    def verify(self) -> None:
        """`require` what the fields' own declarations cannot say."""

    def write(self) -> Document:
        """Give the stored form."""
        document: Document = {} if self.tag is None else {"type": self.tag}
        for field in fields(cast(Any, self)):
            document[field.name] = _stored_form(getattr(self, field.name))
        return document

    @classmethod
    def read(cls, source: Document, sizes: Sizes | None = None) -> Self:
        """Check and open a stored form.

        Parameters
        ----------
        source : dict
            What `write` gave, for this class or a subclass.
        sizes : dict, optional
            The lengths that the enclosing part knows. Shared ones that this part is the
            first to name are added to it.

        Raises
        ------
        ValueError, TypeError or LookupError
            If the stored form is not valid.
        """
        stored_class = cls._class_of(source)
        shared = set(_SHARED_SIZES) - set(stored_class.own_sizes)
        outer_sizes = {} if sizes is None else sizes
        inner_sizes = {name: outer_sizes[name] for name in shared & outer_sizes.keys()}

        values = _read_fields(stored_class, source, inner_sizes)
        for name in shared & inner_sizes.keys():
            outer_sizes[name] = inner_sizes[name]

        instance = stored_class(**values)
        instance.verify()
        return instance

    @classmethod
    def _class_of(cls, source: Document) -> type[Self]:
        """Give the subclass that a stored form names as its type, or else this one."""
        require(isinstance(source, dict), "its type")
        stored_class: type[Any] = cls
        if "type" in source:
            stored_class = Stored._by_tag.get(source["type"], object)
        is_allowed = issubclass(stored_class, cls) and is_dataclass(stored_class)
        require(is_allowed, "its type")
        return stored_class


class Figures(BaseModel):
    """Figures that are stored with a model, and shown as they are.

    Their field names are a stored format too.
    """

    model_config = ConfigDict(allow_inf_nan=False)

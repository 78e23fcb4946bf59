"""Stored forms, which follow from the declared fields of a class. They may come from a client, so all is checked.

The names of these classes' fields are the stored format. To change one, add a step to `model/legacy/migrations.py`.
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
LARGEST_FLOAT = float(np.finfo(np.float64).max)
SMALLEST_FLOAT = 5e-324
# These lengths hold throughout a model. Any other name binds the fields of one class only.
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
    return core_schema.with_info_plain_validator_function(
        lambda value, info: check(value, cast(Sizes, info.context))
    )


@dataclass(frozen=True)
class Array:
    """Declares an array that is not empty. Axes of one name have one length, and "_" has any.

    With `below`, the values are positions along the axis of that name. With `gaps`, they may be NaN.
    """

    axes: str
    low: float = -1e100
    high: float = 1e100
    dtype: type = np.float64
    below: str | None = None
    gaps: bool = False

    def _check(self, value: Any, sizes: Sizes) -> np.ndarray:
        array, axes = np.array(value, np.float64, order="C"), self.axes.split()
        require(array.ndim == len(axes) and array.size, "its shape")
        for axis, size in zip(axes, array.shape, strict=True):
            require(
                axis == "_"
                or size
                == (int(axis) if axis.isdecimal() else sizes.setdefault(axis, size)),
                "its shape",
            )
        low, high = (
            (self.low, self.high) if self.below is None else (0, sizes[self.below] - 1)
        )
        require(
            (((low <= array) & (array <= high)) | (self.gaps & np.isnan(array))).all(),
            "its range",
        )
        return array.astype(self.dtype if self.below is None else np.int64, copy=False)

    def __get_pydantic_core_schema__(
        self, source: object, handler: object
    ) -> CoreSchema:
        return _checked_by(self._check)


@dataclass(frozen=True)
class Each:
    """Declares a list with one entry for each place along an axis."""

    axis: str
    distinct: bool = True

    def __get_pydantic_core_schema__(
        self, source: object, handler: Callable[[object], CoreSchema]
    ) -> CoreSchema:
        def check(
            entries: Sequence[object], info: core_schema.ValidationInfo
        ) -> Sequence[object]:
            require(
                len(entries)
                == cast(Sizes, info.context).setdefault(self.axis, len(entries)),
                "its length",
            )
            require(
                not self.distinct or len(set(entries)) == len(entries),
                "a repeated entry",
            )
            return entries

        return core_schema.with_info_after_validator_function(check, handler(source))


def _written(value: object) -> object:
    if isinstance(value, Stored):
        return value.write()
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, list | tuple) and not all(
        isinstance(each, str) for each in value
    ):
        return [_written(each) for each in value]
    return list(value) if isinstance(value, tuple) else value


@cache
def _adapters(cls: type) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(cls, include_extras=True)
    return {each.name: TypeAdapter(hints[each.name]) for each in fields(cls)}


class Stored:
    """The base of the frozen dataclasses that make up a model.

    A class that can stand where its base is declared names a `tag`, which its stored form holds as "type".
    """

    tag: ClassVar[str | None] = None
    own_sizes: ClassVar[tuple[str, ...]] = ()
    """The shared lengths that mean something else within this class."""
    _by_tag: ClassVar[dict[str, type[Any]]] = {}

    def __init_subclass__(cls, tag: str | None = None) -> None:
        if tag is not None:
            cls.tag, Stored._by_tag[tag] = tag, cls

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: object, handler: object
    ) -> CoreSchema:
        return _checked_by(cls.read)

    def verify(self) -> None:
        """`require` what the fields' own declarations cannot say."""

    def write(self) -> Document:
        """Give the stored form."""
        written = {
            each.name: _written(getattr(self, each.name))
            for each in fields(cast(Any, self))
        }
        return written if self.tag is None else {"type": self.tag} | written

    @classmethod
    def read(cls, source: Document, sizes: Sizes | None = None) -> Self:
        """Check and open a stored form. Raises ValueError, TypeError or LookupError."""
        require(isinstance(source, dict), "its type")
        meant: type[Self] = (
            Stored._by_tag.get(source["type"], object) if "type" in source else cls
        )
        require(issubclass(meant, cls) and is_dataclass(meant), "its type")
        shared, outer = (
            set(_SHARED_SIZES) - set(meant.own_sizes),
            {} if sizes is None else sizes,
        )
        inner, values = {name: outer[name] for name in shared & outer.keys()}, {}
        for name, adapter in _adapters(cast(Any, meant)).items():
            try:
                if name in source:
                    values[name] = adapter.validate_python(source[name], context=inner)
            except ValidationError as error:
                raise ValueError(
                    f"{name}: {error.errors()[0]['msg'].removeprefix('Value error, ')}"
                ) from None
        outer |= {name: inner[name] for name in shared & inner.keys()}
        found = meant(**values)
        found.verify()
        return found


class Figures(BaseModel):
    """Figures that are stored with a model, and shown as they are. Their field names are a stored format too."""

    model_config = ConfigDict(allow_inf_nan=False)

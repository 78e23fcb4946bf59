"""Checked access to a stored form. It may come from a client, so every shape and range is tested.

Each function raises KeyError, TypeError or ValueError, which the model's reader reports as damage.
"""

from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

from protolvq.dataset.arrays import Floats, Ints

Document = dict[str, Any]
"""Arrays and built-in values, never an instance of one of our classes."""
Shape = tuple[int | None, ...]
Value = TypeVar("Value")

LARGEST_FLOAT = float(np.finfo(np.float64).max)
SMALLEST_FLOAT = 5e-324


def require(holds: object, what: str) -> None:
    """Refuse the field `what` unless the condition holds."""
    if not holds:
        raise ValueError(f"{what} is not valid")


def floats(source: Document, name: str, shape: Shape, low: float = -1e100, high: float = 1e100) -> Floats:
    """Read an array that is not empty. None in `shape` stands for any length."""
    values = np.array(source[name], np.float64, order="C")
    fits = values.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, values.shape, strict=True)
    )
    require(fits and values.size and low <= values.min() and values.max() <= high, name)
    return values


def integers(source: Document, name: str, shape: Shape, low: float, high: float) -> Ints:
    """Read an array of whole numbers."""
    return floats(source, name, shape, low, high).astype(np.int64)


def number(source: Document, name: str, low: float = -1e100, high: float = 1e100) -> float:
    """Read one number."""
    return float(floats(source, name, (), low, high))


def typed(source: Document, name: str, kind: type[Value]) -> Value:
    """Read a value of a type that pydantic can check."""
    return TypeAdapter(kind).validate_python(source[name])


def names(source: Document, name: str, count: int | None = None) -> list[str]:
    """Read distinct names."""
    found = typed(source, name, list[str])
    require(len(set(found)) == len(found) and count in (None, len(found)), name)
    return found


def has(source: Document, name: str) -> bool:
    """Whether an optional field is there. Older formats lack the newer fields altogether."""
    return source.get(name) is not None

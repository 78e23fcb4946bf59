"""Arrays, data frames and paths, as the fields and files of a request.

Frames and series are told by their attributes, so that pandas need not be installed.
"""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from protolvq.errors import InvalidInputError


def _is_pandas(value: object) -> bool:
    return hasattr(value, "isna")


def is_frame(value: object) -> bool:
    """Tell a data frame, of pandas or another library."""
    return hasattr(value, "columns")


def is_series(value: object) -> bool:
    """Tell a pandas series."""
    return hasattr(value, "index") and _is_pandas(value) and not is_frame(value)


def as_path(value: object) -> Path | None:
    """Give the path, if the value is one."""
    return Path(value) if isinstance(value, str | PathLike) else None


def plain(value: Any) -> Any:
    """Convert to built-in values only, with None for whatever is missing."""
    if hasattr(value, "tolist"):
        value = _as_list(value)
    if isinstance(value, Mapping):
        return {str(name): plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(entry) for entry in value]
    if isinstance(value, float) and np.isnan(value):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return value


def _as_list(array: Any) -> Any:
    """Give `array.tolist()`, with None for what pandas counts as missing."""
    if not _is_pandas(array):
        return array.tolist()
    entries = zip(array.tolist(), array.isna(), strict=True)
    return [None if is_missing else entry for entry, is_missing in entries]


def row_names(frame: Any) -> list[str] | None:
    """Give a pandas frame's or series' index. The default 0, 1, 2... names nothing."""
    return _names_unless_default(frame.index) if _is_pandas(frame) else None


def column_names(frame: Any) -> list[str] | None:
    """Give a frame's column names. The default 0, 1, 2... names nothing."""
    return _names_unless_default(frame.columns)


def _names_unless_default(labels: Iterable[object]) -> list[str] | None:
    names = [str(label) for label in labels]
    default = [str(position) for position in range(len(names))]
    return None if names == default else names


def numbers(frame: Any, field: str) -> np.ndarray:
    """Give a frame's cells as float64, or as float32 if they all are."""
    try:
        if _is_pandas(frame):
            values = frame.to_numpy(na_value=np.nan)
        else:
            values = frame.to_numpy()
        if values.dtype != np.float32:
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(
            f"{field}: the frame may hold numbers only; put ids in its index, and pass "
            f"labels apart ({error})"
        ) from None
    return cast(np.ndarray, values)


def has_text(frame: Any) -> bool:
    """Tell a pandas frame that has a column of text or of categories."""
    return _is_pandas(frame) and any(dtype.kind == "O" for dtype in frame.dtypes)


def keyed_rows(frame: Any) -> list[dict[str, Any]]:
    """Give a frame's rows, keyed by column name. Each cell keeps its own type."""
    columns = {}
    for name in frame.columns:
        column = frame[name] if _is_pandas(frame) else list(frame[name])
        columns[str(name)] = plain(column)
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, cells, strict=True)) for cells in rows]

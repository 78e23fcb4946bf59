"""Arrays, data frames and paths, as the fields and files of a request."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from protolvq.errors import InvalidInputError


def plain(value: Any) -> Any:
    """Give built-in values only, with None for whatever is missing."""
    if hasattr(value, "isna") and hasattr(value, "tolist"):
        value = [
            None if missing else each
            for each, missing in zip(value.tolist(), value.isna(), strict=True)
        ]
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    if isinstance(value, float) and np.isnan(value):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else value


def as_path(value: object) -> Path | None:
    """Give the path, if the value is one."""
    return Path(value) if isinstance(value, str | PathLike) else None


def is_frame(value: object) -> bool:
    """Tell a data frame, of pandas or another library."""
    return hasattr(value, "columns")


def is_series(value: object) -> bool:
    """Tell a pandas series."""
    return hasattr(value, "index") and hasattr(value, "isna") and not is_frame(value)


def _unless_numbered(labels: Any) -> list[str] | None:
    names = [str(name) for name in labels]
    return None if names == [str(position) for position in range(len(names))] else names


def row_names(frame: Any) -> list[str] | None:
    """Give the index of a pandas frame or series. The default 0, 1, 2... names nothing."""
    return _unless_numbered(frame.index) if hasattr(frame, "isna") else None


def column_names(frame: Any) -> list[str] | None:
    """Give a frame's column names. The default 0, 1, 2... names nothing."""
    return _unless_numbered(frame.columns)


def numbers(frame: Any, field: str) -> np.ndarray:
    """Give a frame's cells as floats."""
    try:
        values: np.ndarray = (
            frame.to_numpy(na_value=np.nan)
            if hasattr(frame, "isna")
            else frame.to_numpy()
        )
        return values if values.dtype == np.float32 else values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(
            f"{field}: the frame may hold numbers only; put ids in its index, and pass labels apart ({error})"
        ) from None


def keyed_rows(frame: Any) -> list[dict[str, Any]]:
    """Give a frame's rows as objects keyed by column name, each cell with its own type."""
    columns = {
        str(name): plain(frame[name] if hasattr(frame, "isna") else list(frame[name]))
        for name in frame.columns
    }
    return [
        dict(zip(columns, cells, strict=True))
        for cells in zip(*columns.values(), strict=True)
    ]

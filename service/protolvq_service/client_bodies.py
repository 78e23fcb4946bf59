"""The client's data, from arrays, data frames, paths or plain values, as a request."""

import io
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# Above this an array travels as .npy, which the service reads some fifty times faster than JSON.
_MOST_CELLS_AS_JSON = 30_000


class Request(NamedTuple):
    fields: dict[str, Any]
    files: dict[str, Path | bytes]


def plain(value: Any) -> Any:
    """Built-in values only, with None for whatever is missing."""
    if hasattr(value, "isna") and hasattr(value, "tolist"):
        value = [None if missing else each for each, missing in zip(value.tolist(), value.isna(), strict=True)]
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    return None if isinstance(value, float) and np.isnan(value) else value


def as_json(fields: dict[str, Any]) -> bytes:
    return json.dumps(plain(fields)).encode()


def _is_path(value: object) -> bool:
    return isinstance(value, str | PathLike)


def _own_index(frame: Any) -> list[str] | None:
    """The default 0, 1, 2... names nothing."""
    names = [str(name) for name in frame.index] if hasattr(frame, "isna") else None
    return None if names is None or names == [str(position) for position in range(len(names))] else names


def _numbers(frame: Any, kind: str) -> np.ndarray:
    try:
        values: np.ndarray = frame.to_numpy(na_value=np.nan) if hasattr(frame, "isna") else frame.to_numpy()
        return values if values.dtype == np.float32 else values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{kind}: the frame may hold numbers only; put ids in its index, and pass labels apart ({error})"
        ) from None


def _add_frame(request: Request, kind: str, frame: Any, *, training: bool) -> np.ndarray:
    rows, columns, values = _own_index(frame), [str(name) for name in frame.columns], _numbers(frame, kind)
    numbered = columns == [str(position) for position in range(len(columns))]
    if training and kind == "dissimilarities":
        rows = rows or (None if numbered else columns)
        if rows is not None and rows != columns and not numbered:
            # The service joins a file's rows and columns by id, and names those that do not match.
            request.files[kind] = frame.to_csv(index_label="id").encode()
    elif not numbered:
        request.fields.setdefault("feature_names" if training else "columns", columns)
    if rows is not None:
        request.fields.setdefault("ids", rows)
    return values


def _is_series(value: Any) -> bool:
    return hasattr(value, "index") and hasattr(value, "isna")


def _index_holds_ids(series: Any, request: Request) -> bool:
    """Beside a bare array, a series only has its order to go by."""
    if (index := _own_index(series)) is None:
        return False
    if any(isinstance(file, Path) for file in request.files.values()):
        return True
    return not set(index).isdisjoint(map(str, plain(request.fields.get("ids", []))))


def build_request(fields: dict[str, Any], *, training: bool = False) -> Request:
    request = Request({name: value for name, value in fields.items() if value is not None}, {})
    fields, files = request
    by_index = False
    for kind in ("dissimilarities", "vectors"):
        if hasattr(fields.get(kind), "columns"):
            by_index = "ids" not in fields and hasattr(fields[kind], "isna")
            fields[kind] = _add_frame(request, kind, fields[kind], training=training)
        values = fields.get(kind)
        if (
            isinstance(values, np.ndarray)
            and values.size > _MOST_CELLS_AS_JSON
            and values.dtype != object
            and kind not in files
        ):
            np.save(buffer := io.BytesIO(), values, allow_pickle=False)
            files[kind] = buffer.getvalue()
        elif _is_path(values):
            files[kind] = path = Path(fields[kind])
            # PLINK's ids.
            if (beside := path.with_name(path.name + ".id")).exists():
                fields.setdefault("ids", beside)
    files |= {name: Path(fields[name]) for name in ("labels", "ids") if _is_path(fields.get(name))}
    for name in ("labels", "groups", "subgroups"):
        series: Any = fields.get(name)
        if _is_series(series) and (by_index or _index_holds_ids(series, request)):
            if not series.index.is_unique:
                raise ValueError(f"{name}: the series' index repeats an id")
            fields[name] = dict(zip(map(str, series.index), plain(series), strict=True))
    for name in files:
        del fields[name]
    return request

"""Takes ids, labels and groups from among the columns of a request's own rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from protolvq.dataset.frames import plain
from protolvq.dataset.ids import name_key
from protolvq.dataset.objects import Dataset, as_text, checked_names
from protolvq.io.columns import locate
from protolvq.io.source import Files, Source
from protolvq.kinds.base import Kind
from protolvq.workflows.requests import Evaluation
from protolvq.workflows.subjects import table_columns


def with_role_columns(objects: Dataset, kind: Kind, source: Source) -> Dataset:
    """Take from among the features the columns that have another role.

    A file's reader has done so already, but not that of rows in the request.
    """
    names = table_columns(objects, kind)
    if not names:
        return objects
    named = {role: name for role, name in source.roles.items() if name}
    if source.id_column and objects.ids is None:
        named["id"] = source.id_column
    lacking = {role: name for role, name in named.items() if role not in objects.text}
    places = locate(names, lacking, required=False) if lacking else {}
    text = {role: _cells_as_text(objects, place) for role, place in places.items()}
    ids = checked_names(text.pop("id", None), len(objects.values), "ids", "rows")
    objects = replace(objects, ids=objects.ids or ids, text={**objects.text, **text})
    read = {
        f"{role}_column": names[places[role]]
        for role in ("id", "label")
        if role in places
    }

    taken = {names[place] for place in places.values()}
    # Covariates are read apart, and another outcome is no feature.
    keys = source.dictionary.name_keys("covariate", "label")
    taken |= {name for name in names if name_key(name) in keys}
    return objects.without_columns(taken).with_notes(**read)


def _cells_as_text(objects: Dataset, place: int) -> list[str]:
    cells = plain(objects.values[:, place])
    return [as_text(cell) for cell in cells]


def with_columns_as_fields(request: Evaluation, files: Files) -> Evaluation:
    """Move the named columns of a cohort's own rows into `labels`, `times` and so on.

    A model reads only its own columns from such rows.
    """
    for role in ("label", "time", "weight", "group", "subgroup"):
        name = getattr(request, f"{role}_column")
        if not isinstance(name, str) or getattr(request, f"{role}s") is not None:
            continue
        taken = _take_column(request, request.kind(files), name)
        if taken is not None:
            cells, without = taken
            moved = {f"{role}s": cells, f"{role}_column": None}
            request = request.model_copy(update=without | moved)
    return request


def _take_column(
    request: Evaluation, kind: str, name: str
) -> tuple[list[object], dict[str, object]] | None:
    """Give a column's cells, and the request's fields without it, if it has one."""
    rows: Sequence[Any] = request.rows()
    if any(isinstance(row, dict) and name in row for row in rows):
        others = [dict(row) for row in rows]
        return [row.pop(name, None) for row in others], {kind: others}
    columns = [str(column) for column in request.columns or ()]
    is_table = all(isinstance(row, list) and len(row) == len(columns) for row in rows)
    if not rows or name not in columns or not is_table:
        return None
    place = columns.index(name)
    narrower = [[*row[:place], *row[place + 1 :]] for row in (columns, *rows)]
    return [row[place] for row in rows], {"columns": narrower[0], kind: narrower[1:]}

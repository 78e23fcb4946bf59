"""The numbers of a table of features, whether its objects stand in rows or columns."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import check_names, name_key
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading, counted
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.columns import LABEL_NAMES, column_names, locate
from protolvq.io.headers import holds_numbers
from protolvq.io.numbers import Numbers, is_number, is_text
from protolvq.io.row import Row, column_cells
from protolvq.io.source import Source
from protolvq.io.table import Grid, columns_read, full_rows
from protolvq.kinds.vectors.words import (
    gap_codes,
    holds_text,
    speller_of,
    spellers_of,
    text_error,
    text_places,
)

# These columns hold numbers, but only describe the features.
_NUMERIC_ANNOTATIONS = ("ncbi_tax_id", "clade_taxid", "entrez_gene_id")
# So many leading columns are searched for ids, to tell a table's orientation.
_ID_COLUMNS = 3
# In a shorter table, a last row that adds up the others is still taken for an object.
_FEWEST_ROWS_WITH_SUMS = 6
# With a column's name after it, the role of text that stands among the features.
_OTHER = "other:"
_UNLIMITED = 1 << 62
_NO_FEATURES = "no rows of features were found. A table has one row per object."


def as_wanted(names: Iterable[str], wanted: Collection[str]) -> list[str]:
    """Spell a file's names as they are `wanted`, where they differ only slightly."""
    exact = set(wanted)
    spelling = {name_key(name): name for name in wanted}
    return [
        name if name in exact else spelling.get(name_key(name), name) for name in names
    ]


def _wanted_keys(source: Source) -> set[str]:
    return {name_key(name) for name in source.wanted or ()}


def has_objects_in_columns(grid: Grid, source: Source) -> bool:
    """Tell whether the header holds the ids, or the first column the features."""
    wanted = _wanted_keys(source)
    if wanted and not wanted.isdisjoint(map(name_key, grid.header[1:])):
        return False
    if source.known_ids:
        return _has_ids_in_header(grid, source.known_ids)

    in_first_column = wanted.intersection(name_key(row.name) for row in grid.rows)
    if not any(grid.header) or not any(map(is_text, in_first_column)):
        return False
    return 2 * len(in_first_column) >= min(len(wanted), len(grid.rows))


def _has_ids_in_header(grid: Grid, known_ids: Collection[str]) -> bool:
    """Tell whether most of the header is ids, while the rows are named otherwise."""
    headings = grid.header[1:]
    in_header = set(headings).intersection(known_ids)
    row_names = {row.name for row in grid.rows}
    if 2 * len(in_header) <= len(headings) or all(map(is_number, row_names)):
        return False

    # Numbered features can match numbered objects, and small counts can too.
    most_in_a_column = 0
    for place in range(min(_ID_COLUMNS, len(grid.header))):
        in_column = set(column_cells(grid.rows, place)).intersection(known_ids)
        most_in_a_column = max(most_in_a_column, len(in_column))
    if 2 * most_in_a_column < len(grid.rows):
        return True
    return row_names.isdisjoint(known_ids) and all(map(is_text, row_names))


def objects_in_rows(
    kind: str, grid: Grid, rest: Iterable[Row], source: Source, notes: Notes
) -> Dataset:
    """Read a table with one row per object. `rest` are the rows after the grid's."""
    places = _roles(grid, source)
    shown = column_names(grid.header)
    features = _feature_places(grid, places.values(), source, notes)
    if not features or not grid.rows:
        raise InvalidInputError(_NO_FEATURES)

    has_header = any(grid.header)
    headings = grid.header if has_header else shown
    with_text = text_places(grid, features, source)
    if with_text and not _may_set_text_aside(grid, features, with_text, source):
        raise text_error([headings[place] for place in with_text])
    features = [place for place in features if place not in with_text]
    other_places = {f"{_OTHER}{headings[place]}": place for place in with_text}
    names = as_wanted([headings[place] for place in features], source.wanted or ())
    check_names(names, "feature names")

    values, text, lines = _read_rows(
        grid, rest, source, places | other_places, features, names
    )
    last_id = text["id"][-1] if "id" in text else ""
    if _ends_in_sums(values) and last_id not in source.known_ids:
        why = f"holding the sums of all others (line {lines[-1]})"
        notes.leave_rows(1, why, warn=True)
        values = values[:-1]
        text = {role: cells[:-1] for role, cells in text.items()}

    ids = text.pop("id", None)
    columns = names if has_header else None
    reading = columns_read(shown, places)
    others = {role.removeprefix(_OTHER): text.pop(role) for role in other_places}
    objects = Dataset(kind, values, ids, columns, text, reading=reading, others=others)
    return replace(objects, text_columns=list(others))


def _roles(grid: Grid, source: Source) -> dict[str, int]:
    """Find the columns of ids, labels and groups."""
    wanted = _wanted_keys(source)
    if not any(grid.header) and not _has_remembered_ids(grid, source, len(wanted)):
        source = replace(source, remembered_id_column=None)
    features = {i for i, name in enumerate(grid.header) if name_key(name) in wanted}
    return grid.roles(source, features)


def _has_remembered_ids(grid: Grid, source: Source, n_features: int) -> bool:
    """Tell whether a table without a header has ids in the same column as in training.

    A column that is known only by its number must also look the part.
    """
    names = column_names(grid.header)
    n_taken = len(locate(names, source.roles, required=False))
    id_column = source.remembered_id_column
    has_spare_column = len(names) - n_taken > n_features
    if id_column not in names or not has_spare_column:
        return False
    cells = column_cells(grid.rows, names.index(id_column))
    return bool(cells) and all(cell.isdecimal() or is_text(cell) for cell in cells)


def _feature_places(
    grid: Grid, taken: Collection[int], source: Source, notes: Notes
) -> list[int]:
    """Choose the features' columns, among those that are not `taken` by a role."""
    header = grid.header
    free = [i for i in range(len(header)) if i not in taken]
    # A file without a header has only empty names there.
    if not any(header):
        return free
    if 0 in free and not header[0]:
        notes.left_out.append("the first column (it has no name)")
        free.remove(0)

    unused = {i: header[i] for i in free if _is_no_feature(header[i], source)}
    covariates = set(source.dictionary.named("covariate"))
    ignored = [name for name in unused.values() if name not in covariates]
    notes.leave_columns(ignored, "as the dictionary says")
    free = [i for i in free if i not in unused]

    wanted = _wanted_keys(source)
    matching = [i for i in free if name_key(header[i]) in wanted]
    if matching:
        others = [header[i] for i in free if name_key(header[i]) not in wanted]
        notes.leave_columns(others, "not among the features")
        return matching

    unused_labels = [
        i
        for i in free
        if name_key(header[i]) in LABEL_NAMES and holds_text(column_cells(grid.rows, i))
    ]
    headings = [header[i] for i in unused_labels]
    notes.leave_columns(headings, "the labels come from another column")
    return [i for i in free if i not in unused_labels]


def _is_no_feature(name: str, source: Source) -> bool:
    """Tell a column to which the sender of training objects gave another role."""
    column = source.dictionary.get(name) if source.training else None
    return column is not None and column.role not in (None, "feature")


def _may_set_text_aside(
    grid: Grid, features: list[int], with_text: list[int], source: Source
) -> bool:
    """Tell whether columns of text can wait to be described, and so be asked about."""
    has_numbers = len(with_text) < len(features)
    return source.training and not source.wanted and any(grid.header) and has_numbers


class _Body(NamedTuple):
    """Objects x features, the cells of each role, and each object's line."""

    values: Floats
    text: dict[str, list[str]]
    lines: list[int]


def _read_rows(
    grid: Grid,
    rest: Iterable[Row],
    source: Source,
    places: dict[str, int],
    features: list[int],
    names: list[str],
) -> _Body:
    """Read the columns `features` as numbers, and those at `places` as text."""
    spellers = spellers_of(grid, features, names, source)
    text: dict[str, list[str]] = {role: [] for role in places}
    lines: list[int] = []

    def describe(row: int, column: int) -> str:
        owner = f" of {quoted(text['id'][row])}" if "id" in text else ""
        return f"line {lines[row]}: column {quoted(names[column])}{owner}"

    remedy = (
        " Correct it, or declare it in missing_values. If that column is no feature, "
        "name those in feature_names."
    )
    numbers = Numbers(
        grid.separator,
        describe,
        remedy,
        missing_values=gap_codes(source),
        with_gaps={"impute": "median"} if source.training else None,
    )
    rows = chain(grid.rows, rest)
    for row in full_rows(rows, len(grid.header), source.limits, may_end_early=False):
        lines.append(row.line)
        for role, place in places.items():
            text[role].append(row.cells[place].strip())
        cells = [row.cells[place] for place in features]
        try:
            for feature, speller in spellers.items():
                cells[feature] = speller(cells[feature])
        except InvalidInputError as error:
            raise error.reworded(f"line {row.line}: {error}") from None
        numbers.add(cells)
    values = numbers.finish().reshape(len(lines), -1)
    return _Body(values, text, lines)


def _ends_in_sums(values: Floats) -> bool:
    """Tell whether the last row is the total of the others, under whatever name."""
    if len(values) < _FEWEST_ROWS_WITH_SUMS or not np.isfinite(values[-1]).all():
        return False
    last = values[-1]
    others = values[:-1]
    with np.errstate(all="ignore"):
        sums = np.nansum(others, axis=0)
        largest = np.fmax.reduce(others)
        adds_up = np.isclose(last, sums, rtol=1e-4, atol=0).all()
    # It must also stand out: in two columns at least, and in a quarter of them.
    n_above_all = (last > largest).sum()
    return bool(adds_up and n_above_all >= max(2, values.shape[1] / 4))


def objects_in_columns(
    kind: str, grid: Grid, rest: Iterable[Row], source: Source, notes: Notes
) -> Dataset:
    """Read a table with one row per feature. `rest` are the rows after the grid's.

    Rows that have a role's name hold labels or groups.
    """
    wanted = _wanted_keys(source)
    role_of = _roles_by_key(source, wanted)
    samples = _sample_places(grid, source, notes)
    ids = [grid.header[place] for place in samples]
    source.limits.check_shape(len(samples), 0)

    text = {}
    role_rows: dict[str, Any] = {}
    names: list[str] = []
    lines: list[int] = []
    n_unwanted = 0

    def describe(row: int, column: int) -> str:
        return f"line {lines[row]}: {quoted(names[row])} of {quoted(ids[column])}"

    numbers = Numbers(grid.separator, describe, missing_values=gap_codes(source))
    # The limits are on objects and features, so here they are checked the other way.
    limits = replace(source.limits, rows=_UNLIMITED, columns=_UNLIMITED)
    rows = chain(grid.rows, rest)
    for row in full_rows(rows, len(grid.header), limits, may_end_early=False):
        cells = [row.cells[place].strip() for place in samples]
        key = name_key(row.name)
        if key in role_of:
            text[role_of[key]] = cells
            role_rows[f"{role_of[key]}_column"] = row.name
        elif (wanted and key not in wanted) or _is_no_feature(row.name, source):
            n_unwanted += 1
        else:
            names.append(row.name)
            lines.append(row.line)
            source.limits.check_shape(0, len(names))
            words = [] if holds_numbers(cells) else cells
            speller = speller_of(row.name, words, source)
            if speller is not None:
                cells = [speller(cell) for cell in cells]
            numbers.add(cells)

    if not names or not samples:
        raise InvalidInputError(_NO_FEATURES)
    notes.leave_rows(n_unwanted, "not among the features")
    names = as_wanted(names, source.wanted or ())
    check_names(names, "feature names")
    values = numbers.finish().reshape(len(names), -1).T
    return Dataset(kind, values, ids, names, text, reading=Reading(**role_rows))


def _roles_by_key(source: Source, wanted: set[str]) -> dict[str, str]:
    """Map the names of the rows that have a role to that role."""
    role_of = {name_key(name): role for role, name in source.roles.items() if name}
    if "label" in source.roles and source.roles["label"] is None:
        role_of |= {name: "label" for name in LABEL_NAMES if name not in wanted}
    return role_of


def _sample_places(grid: Grid, source: Source, notes: Notes) -> list[int]:
    """Find the columns of objects, and note those that only describe the features."""
    samples = [
        place
        for place in range(1, len(grid.header))
        if grid.header[place] in source.known_ids or not _is_annotation(grid, place)
    ]
    # Counted rather than named, since such a column could be a patient's.
    n_annotations = len(grid.header) - 1 - len(samples)
    if n_annotations:
        columns = counted(n_annotations, "column")
        note = f"{columns} describing the features, without measurements"
        notes.left_out.append(note)
        notes.warnings.append(f"Left out {note}.")
    return samples


def _is_annotation(grid: Grid, place: int) -> bool:
    if name_key(grid.header[place]) in _NUMERIC_ANNOTATIONS:
        return True
    return holds_text(column_cells(grid.rows, place))

"""The numbers of a table of features, whether its objects stand in rows or in columns."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import check_names, names_patients
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading, counted
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import LABEL_NAMES, column_names, locate, name_key
from protolvq.io.headers import holds_numbers, is_spoilt
from protolvq.io.numbers import Numbers, is_number, is_text
from protolvq.io.row import Row
from protolvq.io.source import Source
from protolvq.io.table import Grid, columns_read, full_rows

_TRUTH = {
    "true": "1",
    "false": "0",
    "yes": "1",
    "no": "0",
    "wahr": "1",
    "falsch": "0",
    "vrai": "1",
    "faux": "0",
}
_NO_FEATURES = "no rows of features were found. A table has one row per object."


def _column(rows: Iterable[Row], place: int) -> list[str]:
    return [row.cells[place].strip() for row in rows if place < len(row.cells)]


def _is_truth(cells: list[str]) -> bool:
    return not any(map(is_number, cells)) and all(
        cell.casefold() in _TRUTH for cell in filter(is_text, cells)
    )


def _is_wordy(cells: list[str]) -> bool:
    words = [cell for cell in cells if is_text(cell) and not is_spoilt(cell)]
    return len(words) > 1 and not any(map(is_number, cells)) and not _is_truth(cells)


def _refuse_text(names: list[str]) -> InvalidInputError:
    patients = [name for name in names if names_patients(name)]
    return InvalidInputError(
        f"the column {listing(names)} holds text, which is not a number, and vectors hold only numbers. "
        + (
            f"If {quoted(patients[0])} names each row's patient, give it as group_column. "
            if patients
            else ""
        )
        + "Name the columns to use in feature_names (--feature), or send the table as records (--kind records), "
        "which may hold categories. A column of labels or ids is named in label_column or id_column."
    )


def _as_wanted(names: Iterable[str], features: Collection[str] | None) -> list[str]:
    exact, spelling = (
        set(features or ()),
        {name_key(name): name for name in features or ()},
    )
    return [
        name if name in exact else spelling.get(name_key(name), name) for name in names
    ]


def _ends_in_sums(values: Floats) -> bool:
    """Whether the last row is the total of the others, under whatever name."""
    if len(values) < 6 or not np.isfinite(values[-1]).all():
        return False
    with np.errstate(all="ignore"):
        sums, largest = np.nansum(values[:-1], axis=0), np.fmax.reduce(values[:-1])
        adds_up = np.isclose(values[-1], sums, rtol=1e-4, atol=0).all()
    return bool(adds_up and (values[-1] > largest).sum() >= max(2, values.shape[1] / 4))


def _roles(grid: Grid, source: Source) -> dict[str, int]:
    wanted, usual = (
        {name_key(name) for name in source.wanted or ()},
        source.remembered_id_column,
    )
    if not any(grid.header):
        # A column that is known only by its number must also look the part.
        names = column_names(grid.header)
        taken = len(locate(names, source.roles, required=False))
        cells = (
            _column(grid.rows, names.index(usual))
            if usual in names and len(names) - taken > len(wanted)
            else []
        )
        if not (cells and all(cell.isdecimal() or is_text(cell) for cell in cells)):
            source = replace(source, remembered_id_column=None)
    return grid.roles(
        source, {i for i, name in enumerate(grid.header) if name_key(name) in wanted}
    )


def _measured(
    header: list[str],
    body: list[Row],
    taken: Collection[int],
    source: Source,
    notes: Notes,
) -> list[int]:
    """The features' places. `header` holds only empty names where the file has none."""
    free = [i for i in range(len(header)) if i not in taken]
    if not any(header):
        return free
    if free[:1] == [0] and not header[0]:
        notes.left_out.append("the first column (it has no name)")
        del free[0]
    wanted = {name_key(name) for name in source.wanted or ()}
    if matching := [i for i in free if name_key(header[i]) in wanted]:
        notes.leave_columns(
            [header[i] for i in free if name_key(header[i]) not in wanted],
            "not among the features",
        )
        return matching
    old_labels = [
        i
        for i in free
        if name_key(header[i]) in LABEL_NAMES and _is_wordy(_column(body, i))
    ]
    notes.leave_columns(
        [header[i] for i in old_labels], "the labels come from another column"
    )
    return [i for i in free if i not in old_labels]


def objects_in_rows(
    kind: str, grid: Grid, rest: Iterable[Row], source: Source, notes: Notes
) -> Dataset:
    """Read a table with one row per object. `rest` are the rows after the grid's."""
    header, body, places, shown = (
        grid.header,
        grid.rows,
        _roles(grid, source),
        column_names(grid.header),
    )
    measured = _measured(header, body, places.values(), source, notes)
    if not measured or not body:
        raise InvalidInputError(_NO_FEATURES)
    names = _as_wanted(
        [(header if any(header) else shown)[i] for i in measured], source.wanted
    )
    check_names(names, "feature names")
    codes = MissingCodes(source.missing_values)
    first_cells = body[0].cells + [""] * len(header)
    unusual = {
        k: codes.blanked(_column(body, i))
        for k, i in enumerate(measured)
        if not is_number(first_cells[i])
    }
    if wordy := [names[k] for k, cells in unusual.items() if _is_wordy(cells)]:
        raise _refuse_text(wordy)
    truths = [k for k, cells in unusual.items() if _is_truth(cells)]
    text: dict[str, list[str]] = {role: [] for role in places}
    lines: list[int] = []

    def describe(row: int, column: int) -> str:
        owner = f" of {quoted(text['id'][row])}" if "id" in text else ""
        return f"line {lines[row]}: column {quoted(names[column])}{owner}"

    remedy = " Correct it, or declare it in missing_values. If that column is no feature, name those in feature_names."
    numbers = Numbers(
        grid.separator, describe, remedy, missing_values=source.missing_values
    )
    for row in full_rows(
        chain(body, rest), len(header), source.limits, may_end_early=False
    ):
        lines.append(row.line)
        for role, place in places.items():
            text[role].append(row.cells[place].strip())
        cells = [row.cells[i] for i in measured]
        for k in truths:
            cells[k] = _TRUTH.get(cells[k].strip().casefold(), cells[k])
        numbers.add(cells)
    values = numbers.finish().reshape(len(lines), -1)
    if _ends_in_sums(values) and text.get("id", [""])[-1] not in source.known_ids:
        notes.leave_rows(
            1, f"holding the sums of all others (line {lines[-1]})", warn=True
        )
        values, text = values[:-1], {role: cells[:-1] for role, cells in text.items()}
    ids, reading = text.pop("id", None), columns_read(shown, places)
    return Dataset(
        kind, values, ids, names if any(header) else None, text, reading=reading
    )


def has_objects_in_columns(grid: Grid, source: Source) -> bool:
    """Tell whether the header holds the objects' ids, or the first column the wanted features."""
    header, body = grid.header, grid.rows
    firsts, wanted = {row.name for row in body}, set(map(name_key, source.wanted or ()))
    if wanted and not wanted.isdisjoint(map(name_key, header[1:])):
        return False
    if source.known_ids:
        in_header = len(set(header[1:]).intersection(source.known_ids))
        in_rows = max(
            len(set(_column(body, i)).intersection(source.known_ids))
            for i in range(min(3, len(header)))
        )
        # Numbered features can match numbered objects, and small counts can too.
        is_clear = 2 * in_rows < len(body) or (
            not firsts.intersection(source.known_ids) and all(map(is_text, firsts))
        )
        return (
            2 * in_header > len(header) - 1
            and is_clear
            and not all(map(is_number, firsts))
        )
    found = wanted.intersection(map(name_key, firsts))
    return (
        any(header)
        and any(map(is_text, found))
        and 2 * len(found) >= min(len(wanted), len(body))
    )


def objects_in_columns(
    kind: str, grid: Grid, rest: Iterable[Row], source: Source, notes: Notes
) -> Dataset:
    """Read a table with one row per feature. Rows that have a role's name hold labels or groups."""
    header, body = grid.header, grid.rows
    role_of = {name_key(name): role for role, name in source.roles.items() if name}
    wanted = set(map(name_key, source.wanted or ()))
    if source.roles.get("label", "") is None:
        role_of |= {name: "label" for name in LABEL_NAMES if name not in wanted}
    samples = [
        i
        for i in range(1, len(header))
        if header[i] in source.known_ids or not _is_annotation(header[i], body, i)
    ]
    # Counted rather than named, since such a column could be a patient's.
    if annotations := len(header) - 1 - len(samples):
        notes.left_out.append(
            f"{counted(annotations, 'column')} describing the features, without measurements"
        )
        notes.warnings.append(f"Left out {notes.left_out[-1]}.")
    text, read = {}, dict[str, Any]()
    names: list[str] = []
    lines: list[int] = []
    numbers = Numbers(
        grid.separator,
        lambda row, column: (
            f"line {lines[row]}: {quoted(names[row])} of {quoted(header[samples[column]])}"
        ),
        missing_values=source.missing_values,
    )
    source.limits.check_shape(len(samples), 0)
    limits, unwanted = replace(source.limits, rows=1 << 62, columns=1 << 62), 0
    for row in full_rows(chain(body, rest), len(header), limits, may_end_early=False):
        cells = [row.cells[i].strip() for i in samples]
        if role := role_of.get(name_key(row.name)):
            text[role], read[f"{role}_column"] = cells, row.name
        elif wanted and name_key(row.name) not in wanted:
            unwanted += 1
        else:
            names.append(row.name)
            lines.append(row.line)
            source.limits.check_shape(0, len(names))
            is_truth = not holds_numbers(cells) and _is_truth(cells)
            numbers.add(
                [_TRUTH.get(cell.casefold(), cell) for cell in cells]
                if is_truth
                else cells
            )
    if not names or not samples:
        raise InvalidInputError(_NO_FEATURES)
    notes.leave_rows(unwanted, "not among the features")
    check_names(names := _as_wanted(names, source.wanted), "feature names")
    values, reading = numbers.finish().reshape(len(names), -1).T, Reading(**read)
    return Dataset(
        kind, values, [header[i] for i in samples], names, text, reading=reading
    )


def _is_annotation(name: str, body: list[Row], place: int) -> bool:
    return name_key(name) in (
        "ncbi_tax_id",
        "clade_taxid",
        "entrez_gene_id",
    ) or _is_wordy(_column(body, place))

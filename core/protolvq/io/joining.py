"""Labels, groups and ids, joined to the objects that they describe.

Where both sides have ids they are joined by id, and otherwise by position. The row of a
sample holds for all its replicates.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import ne

from protolvq.dataset.cells import Cell, category_key
from protolvq.dataset.ids import (
    check_names,
    counts_rows,
    name_key,
    names_patients,
    near_match_hint,
    positions,
)
from protolvq.dataset.labels import skipping
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, as_text, checked_names
from protolvq.dataset.reading import Notes, counted
from protolvq.dataset.replicates import (
    check_groups_hold_samples,
    keys_among,
    possible_keys,
    with_samples,
)
from protolvq.errors import InvalidInputError, asking, choice, listing, question, quoted
from protolvq.io.columns import MOST_COLUMNS_LISTED, is_numbered, option_of
from protolvq.io.metadata import Table, read_ids, read_metadata
from protolvq.io.source import Source, errors_about

_LABELS_FILE = "the labels file"
# Among fewer objects, two unrelated columns may hold the same numbers by chance.
_FEWEST_TO_TELL = 4
# In place of the row of an object that a table lacks.
_ABSENT = -1

Given = Sequence[object] | Mapping[str, object]
"""One value per object: a list in row order, or keyed by id."""
_TextColumns = Mapping[str, list[str]]


def with_ids(objects: Dataset, source: Source, ids: Sequence[object] | None) -> Dataset:
    """Name the objects of a file by the request's ids, or by its file of ids.

    Where the file names them itself, those must be the same.
    """
    ids_in_file = objects.ids or []
    # In training, a patient's several rows become a group once the labels are joined.
    id_column = objects.reading.id_column or ""
    may_repeat = source.training and names_patients(id_column, or_records=True)
    to_check = list(dict.fromkeys(ids_in_file)) if may_repeat else ids_in_file
    with errors_about(objects.kind):
        _check_ids(to_check, objects.reading.id_column, source)

    n_objects = len(objects.values)
    if "ids" in source.files:
        path = source.files["ids"]
        with errors_about("ids"):
            ids = read_ids(path, n_objects, limits=source.limits, known_ids=ids_in_file)
    given = checked_names(ids, n_objects, "ids", "rows")
    if given and ids_in_file and given != ids_in_file:
        raise InvalidInputError(
            f"ids: the {objects.kind} file names its own rows, and differently. "
            "Leave out one of the two."
        )
    return replace(objects, ids=ids_in_file or given)


def _check_ids(ids: list[str], column: str | None, source: Source) -> None:
    """Refuse ids that repeat, and offer to take them for patients."""
    try:
        check_names(ids, "ids")
    except InvalidInputError as error:
        is_open = column and not source.id_column and "group" not in source.roles
        if not is_open or "labels" in source.files or "" in ids:
            raise
        text = f"{quoted(column)} repeats. Does it name patients who have several rows?"
        grouping = choice("Yes: number the rows, and group them", group_column=column)
        error.questions.append(question(column, text, grouping))
        raise error.reworded(
            f"{error} If {quoted(column)} names patients who have several rows, give "
            "it as group_column."
        ) from None


def with_labels(
    objects: Dataset,
    source: Source,
    given: Mapping[str, Given | None],
    covariates: Collection[str] = (),
) -> Dataset:
    """Join the labels file, and then the request's own values.

    Parameters
    ----------
    objects : Dataset
        With the text that their own file had.
    source : Source
        The request's files, and the columns that it names.
    given : mapping
        The request's own values, by role. If it has the key "label", even with None,
        then labels must come from somewhere.
    covariates : collection of str
        Further columns that will be read, and so are not reported as left out.
    """
    needs_labels = "label" in given
    codes = MissingCodes(source.missing_values)
    text = {role: codes.blanked(cells) for role, cells in objects.text.items()}
    objects = replace(objects, text=text)
    if "labels" in source.files:
        objects = _with_labels_file(
            objects, source, covariates, needs_labels=needs_labels
        )
    _check_named_columns_were_found(objects, source)

    for role, values in given.items():
        if values is not None:
            table = _as_table(values, role, objects, codes)
            objects = _joined(objects, table, source, origin=f"{role}s")
    if needs_labels and "label" not in objects.text:
        raise InvalidInputError(
            "labels: they are missing. Send labels, a labels file, or label_column for "
            "a table of vectors. "
            "Without a header, a column is named by its number, from 1."
        )
    check_groups_hold_samples(objects)
    # Training groups samples itself, since several may come from one patient.
    if "sample" in objects.text and not source.training:
        text = {"group": objects.text["sample"], **objects.text}
        objects = replace(objects, text=text)
    return objects


def require_same_order(
    objects: Dataset, ids: list[str] | None, file: str, source: Source
) -> None:
    """Ask before joining by position, where one side has ids.

    The other may well be in another order. `ids` are those of the other file, and
    `file` is what the question calls it.
    """
    present_ids = objects.ids or ids or []
    if source.in_order or len(present_ids) < 2 or counts_rows(present_ids):
        return
    data = f"the {objects.kind}"
    having = data if objects.ids else file
    lacking = file if objects.ids else data
    text = (
        f"There are ids in {having} but none in {lacking}, so nothing shows which rows "
        "belong together. Give both ids, unless they are in one order."
    )
    same_order = choice("The files list the objects in the same order", in_order=True)
    raise asking(question(None, text, same_order))


def _check_named_columns_were_found(objects: Dataset, source: Source) -> None:
    for role, name in source.roles.items():
        if name is None or role in objects.text:
            continue
        message = f"{option_of(role)}: no uploaded file has a column {quoted(name)}."
        # The columns of a square matrix are its ids, and no features.
        if objects.columns and objects.columns != objects.ids:
            features = listing(objects.columns, MOST_COLUMNS_LISTED)
            message += f" The features are {features}."
        raise InvalidInputError(message)


def _as_table(values: Given, role: str, objects: Dataset, codes: MissingCodes) -> Table:
    """Give the request's own values for a role as a table of one column."""
    entries = values.values() if isinstance(values, Mapping) else values
    cells = codes.blanked([as_text(entry) for entry in entries])
    if not isinstance(values, Mapping):
        return Table(ids=None, text={role: cells})
    keys = list(values)
    if objects.ids is not None:
        return Table(ids=keys, text={role: cells})
    # The keys of a JSON object have no order to lend, so they must be the positions.
    wanted_in = f"{objects.kind} (by position, as ids is not given)"
    order = positions(objects.names, keys, wanted_in, offered_in=f"{role}s")
    return Table(ids=None, text={role: [cells[row] for row in order]})


def _joined(objects: Dataset, table: Table, source: Source, origin: str) -> Dataset:
    """Give the objects with a table's columns. Messages call the table `origin`."""
    notes = Notes()
    order: Sequence[int]
    if table.ids is None or objects.ids is None:
        order = _order_by_position(objects, table, origin)
        join = f"by position, in the order of {origin}"
    else:
        _check_not_transposed(objects, table.ids, origin)
        keys = keys_among(objects, table.ids)
        order = _order_by_id(keys, objects.kind, table, source, origin)
        _note_extra_rows(keys, table.ids, origin, notes)
        id_column = table.reading.id_column
        key = f"the column {quoted(id_column)}" if id_column else "the keys"
        by = "id" if keys == objects.ids else "sample"
        join = f"by {by}, to {key} of {origin}"
        if "label" in table.text:
            objects = with_samples(objects, table.ids)
    text = _reordered(table.text, order)
    others = _reordered(table.others, order)
    _note_replaced_labels(objects, text, origin, notes)

    ids = objects.ids or checked_names(table.ids, len(order), origin, "objects")
    objects = replace(
        objects,
        ids=ids,
        text={**objects.text, **text},
        others={**objects.others, **others},
    )
    # The reading tells only how the labels were joined.
    return objects.with_notes(
        *notes, join=join if "label" in text else objects.reading.join
    )


def _order_by_id(
    ids: list[str], kind: str, table: Table, source: Source, origin: str
) -> list[int]:
    """Give each id's row in a table, or `_ABSENT` where it may lack one."""
    table_ids = table.ids or []
    offered = set(table_ids)
    absent = [name for name in ids if name not in offered]
    spare = list(offered.difference(ids))
    # An id that is only spelt otherwise is no object without a label.
    may_skip = 0 < len(absent) < len(ids) and not near_match_hint(absent, spare)
    if may_skip and source.skips_unlabelled:
        present = [name for name in ids if name in offered]
        rows = iter(positions(present, table_ids, kind, origin))
        return [next(rows) if name in offered else _ABSENT for name in ids]
    try:
        return positions(ids, table_ids, kind, origin)
    except InvalidInputError as error:
        if may_skip and "label" in table.text:
            text = f"There is no label for {listing(absent)} in {origin}."
            error.questions.append(question(None, text, skipping()))
            raise error.reworded(
                f"{error} To leave them out, set unlabelled to skip."
            ) from None
        raise


def _order_by_position(objects: Dataset, table: Table, origin: str) -> range:
    """Give each object's row in a table, which must have just as many."""
    n_objects = len(objects.values)
    lengths = {role: len(cells) for role, cells in table.text.items()}
    if not lengths:
        any_column = table.ids or next(iter(table.others.values()), objects.names)
        lengths["row"] = len(any_column)
    for role, length in lengths.items():
        if length != n_objects:
            raise InvalidInputError(
                f"{origin}: there are {length} for {n_objects} objects. Give one "
                f"{role} for each object, or ids on both sides to join them by."
            )
    return range(n_objects)


def _check_not_transposed(objects: Dataset, table_ids: list[str], origin: str) -> None:
    """Refuse objects if a table's ids name most of their columns, and no row."""
    offered = set(table_ids)
    if not offered.isdisjoint(objects.ids or ()):
        return
    columns = objects.columns or ()
    if 2 * len(offered.intersection(columns)) > len(columns):
        raise InvalidInputError(
            f"The ids in {origin} name the columns of the {objects.kind}, not the "
            "rows. Turn the table round, so that it has one row per object."
        )


def _reordered(columns: _TextColumns, order: Sequence[int]) -> _TextColumns:
    return {
        name: ["" if row == _ABSENT else cells[row] for row in order]
        for name, cells in columns.items()
    }


def _note_extra_rows(
    object_ids: list[str], table_ids: list[str], origin: str, notes: Notes
) -> None:
    known = set(object_ids)
    n_extra = sum(name not in known for name in table_ids)
    if n_extra:
        notes.leave_rows(n_extra, f"of {origin}, matching no object")
        notes.warnings.append(
            f"Ignored {counted(n_extra, 'extra row')} of {origin}, matching no object."
        )


def _note_replaced_labels(
    objects: Dataset, text: _TextColumns, origin: str, notes: Notes
) -> None:
    old_labels = objects.text.get("label", ())
    new_labels = text.get("label", ())
    n_differing = sum(map(ne, old_labels, new_labels))
    if n_differing:
        notes.warnings.append(
            f"The labels were taken from {origin}. The {objects.kind} file has labels "
            f"too, which differ for {counted(n_differing, 'object')}."
        )


def _with_labels_file(
    objects: Dataset, source: Source, covariates: Collection[str], *, needs_labels: bool
) -> Dataset:
    """Read the labels file, join it, and ask where it could be meant otherwise."""
    roles = _roles_to_look_for(objects, source, needs_labels=needs_labels)
    table = _read_labels_file(objects, source, roles)
    joined = _joined(objects, table, source, _LABELS_FILE)
    # The file's columns that have no role, in the objects' order.
    others = {name: joined.others[name] for name in table.others}

    if table.ids is None or objects.ids is None:
        require_same_order(objects, table.ids, _LABELS_FILE, source)
    if source.id_column is None:
        _check_shared_columns(objects, others, joined_by=table.reading.id_column)
    is_label_unnamed = "label" in roles and roles["label"] is None
    if is_label_unnamed and "label" not in table.text:
        _check_no_rival_labels(joined, others)
    return _noting_labels_file(joined, table, covariates)


def _roles_to_look_for(
    objects: Dataset, source: Source, *, needs_labels: bool
) -> dict[str, str | None]:
    """Give the roles that the objects lack, and labels even where they have some."""
    roles = {}
    for role, name in source.roles.items():
        is_wanted = needs_labels if role == "label" else role not in objects.text
        if is_wanted:
            roles[role] = name
    return roles


def _read_labels_file(
    objects: Dataset, source: Source, roles: Mapping[str, str | None]
) -> Table:
    # Where the data has the named column, the labels file may call its own ids
    # otherwise.
    required_id_column = source.id_column
    id_column_of_data = name_key(objects.reading.id_column or "")
    if source.id_column is not None and name_key(source.id_column) == id_column_of_data:
        required_id_column = None
    read = partial(
        read_metadata,
        source.files["labels"],
        roles,
        id_column=required_id_column,
        usual_id_column=source.id_column or source.remembered_id_column,
        limits=source.limits,
        missing_values=source.missing_values,
        optional=list(objects.text),
        classes=source.classes,
    )
    own_ids = set(objects.ids or ())
    keys = possible_keys(objects)
    with errors_about("labels"):
        if keys == own_ids:
            return read(known_ids=own_ids, count=len(objects.values))
        # The objects' own ids come first, since a file with a row for each spot may
        # also name its sample.
        with suppress(InvalidInputError):
            table = read(known_ids=own_ids, count=len(objects.values))
            if not own_ids.isdisjoint(table.ids or ()):
                return table
        table = read(known_ids=keys)
        if keys.isdisjoint(table.ids or ()):
            return read(known_ids=own_ids, count=len(objects.values))
        return table


def _check_shared_columns(
    objects: Dataset, others: _TextColumns, joined_by: str | None
) -> None:
    """Ask where both files have a column of the same distinct values, in two orders.

    That is a numeric id which passed for a value, or for nothing. It shows that the
    files were joined on something else.
    """
    is_table = objects.values.ndim == 2
    features = objects.columns if is_table else None
    unnamed_ids = _possible_unnamed_ids(objects)
    for name, cells in others.items():
        if features and name in features:
            in_data = objects.values[:, features.index(name)].tolist()
        else:
            in_data = objects.others.get(name, unnamed_ids)
        if in_data and _is_permutation(in_data, cells):
            key = quoted(joined_by) if joined_by else "position"
            text = (
                f"The files could be joined by {key} or by {quoted(name)}, which both "
                "have, and the two disagree. Which column holds the ids?"
            )
            columns = filter(None, [name, joined_by])
            choices = [choice(column, id_column=column) for column in columns]
            raise asking(question(name, text, *choices))


def _possible_unnamed_ids(objects: Dataset) -> Sequence[Cell]:
    """Give the first column of objects without ids, which may hold them unheaded."""
    first_column: Sequence[Cell]
    if objects.values.ndim == 2:
        first_column = objects.values[:, 0].tolist()
    else:
        # A file of series takes its first column for its labels.
        first_column = objects.text.get("label", [])
    if objects.ids or len(first_column) < _FEWEST_TO_TELL:
        return []
    return first_column


def _is_permutation(cells: Sequence[Cell], other_cells: Sequence[Cell]) -> bool:
    """Tell whether two columns have the same distinct values in different orders."""
    keys = [category_key(cell) for cell in cells]
    other_keys = [category_key(cell) for cell in other_cells]
    distinct = set(keys)
    if len(distinct) < len(keys):
        return False
    return distinct == set(other_keys) and keys != other_keys


def _check_no_rival_labels(objects: Dataset, others: _TextColumns) -> None:
    """Ask where the data has labels, but the labels file has other columns only."""
    if not others or objects.text["label"] in others.values():
        return
    label_column = objects.reading.label_column or "label"
    text = (
        f"Which column holds the labels, {quoted(label_column)} of the {objects.kind} "
        f"file or {listing(others, MOST_COLUMNS_LISTED)} of the labels file?"
    )
    names = [label_column, *others][:MOST_COLUMNS_LISTED]
    choices = [choice(name, label_column=name) for name in names]
    raise asking(question(label_column, text, *choices))


def _noting_labels_file(
    objects: Dataset, table: Table, covariates: Collection[str]
) -> Dataset:
    """Add to the objects' reading what the labels file gave, and what was left out."""
    of_data = objects.reading
    of_labels = table.reading
    notes = Notes()
    notes.warnings += [f"In {_LABELS_FILE}: {warning}" for warning in table.warnings]
    if "label" in table.text and of_data.label_column:
        notes.leave_columns([of_data.label_column], "the labels file has the labels")
    notes.left_out += [f"{note}, in {_LABELS_FILE}" for note in of_labels.left_out]
    covariate_keys = set(map(name_key, covariates))
    unused = [name for name in table.others if name_key(name) not in covariate_keys]
    notes.leave_columns(unused, f"in {_LABELS_FILE}")

    # The model looks for this column in new files, where a mere number would mean
    # something else.
    id_column = of_data.id_column
    if not id_column and not is_numbered(of_labels.id_column or ""):
        id_column = of_labels.id_column
    return objects.with_notes(
        *notes,
        id_column=id_column,
        label_column=of_labels.label_column or of_data.label_column,
        group_column=of_labels.group_column or of_data.group_column,
    )

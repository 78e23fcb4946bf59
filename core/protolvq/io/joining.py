"""Labels, groups and ids, joined to the objects that they describe."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset.ids import check_names, counts_rows, names_patients, positions
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, as_text, checked_names
from protolvq.dataset.reading import Notes, counted
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import is_numbered, name_key
from protolvq.io.contents import Table
from protolvq.io.metadata import read_ids, read_metadata
from protolvq.io.source import Source, naming

_LABELS_FILE = "the labels file"

Given = Sequence[object] | Mapping[str, object]
"""One value per object: a list in row order, or keyed by id."""


def _check_own_ids(objects: Dataset, source: Source) -> None:
    ids, column = objects.ids or [], objects.reading.id_column
    # In training, a patient's several rows become a group once the labels are joined.
    are_patients = source.training and column is not None and names_patients(column, or_records=True)
    with naming(objects.kind):
        check_names(list(dict.fromkeys(ids)) if are_patients else ids, "ids")


def require_same_order(objects: Dataset, ids: list[str] | None, file: str, source: Source) -> None:
    """Ask before joining by position where one side has ids, since the other may well be in another order."""
    named = objects.ids or ids
    if named and len(named) > 1 and not source.in_order and not counts_rows(named):
        having, lacking = (f"the {objects.kind}", file) if objects.ids else (file, f"the {objects.kind}")
        raise InvalidInputError(
            f"in_order: there are ids in {having} but none in {lacking}, so nothing shows which rows belong together. "
            "Give both ids, or set in_order (--in-order) if they list the objects in the same order."
        )


def attach_ids(objects: Dataset, source: Source, ids: Sequence[object] | None) -> None:
    """Name the objects of a file by the request's ids or its file of ids, unless the file names them itself."""
    _check_own_ids(objects, source)
    if "ids" in source.files:
        with naming("ids"):
            ids = read_ids(source.files["ids"], len(objects.values), limits=source.limits, known_ids=objects.ids or ())
    given = checked_names(ids, len(objects.values), "ids", "rows")
    if given and objects.ids and given != objects.ids:
        raise InvalidInputError(
            f"ids: the {objects.kind} file names its own rows, and differently. Leave out one of the two."
        )
    objects.ids = objects.ids or given


def _order_by_id(objects: Dataset, ids: list[str], source: str) -> list[int]:
    own, offered = objects.names, set(ids)
    if offered.isdisjoint(own) and 2 * len(offered.intersection(objects.columns or ())) > len(objects.columns or ()):
        raise InvalidInputError(
            f"The ids in {source} name the columns of the {objects.kind}, not the rows. Turn the table round, so that "
            "it has one row per object."
        )
    order = positions(own, ids, objects.kind, source)
    known, notes = set(own), Notes()
    if extra := sum(name not in known for name in ids):
        notes.leave_rows(extra, f"of {source}, matching no object")
        notes.warnings.append(f"Ignored {counted(extra, 'extra row')} of {source}, matching no object.")
    notes.add_to(objects)
    return order


def _join(objects: Dataset, table: Table, source: str) -> Sequence[int]:
    """Add the table's text to the objects. Gives each object's row in the table."""
    order: Sequence[int] = range(len(objects.values))
    if table.ids is not None and objects.ids is not None:
        order = _order_by_id(objects, table.ids, source)
        column = table.reading.id_column
        join = f"by id, to the column {quoted(column)} of {source}" if column else f"by id, to the keys of {source}"
    else:
        for role, values in table.text.items() or [("row", table.ids or objects.names)]:
            if len(values) != len(order):
                raise InvalidInputError(
                    f"{source}: there are {len(values)} for {len(order)} objects. Give one {role} for each "
                    "object, or ids on both sides to join them by."
                )
        join = f"by position, in the order of {source}"
        if table.ids is not None:
            objects.ids = checked_names(table.ids, len(order), source, "objects")
    text = {role: [values[i] for i in order] for role, values in table.text.items()}
    if "label" in text:
        objects.reading.join = join
        if differing := sum(own != new for own, new in zip(objects.text.get("label", ()), text["label"], strict=False)):
            objects.warnings.append(
                f"The labels were taken from {source}. The {objects.kind} file has labels too, which differ for "
                f"{counted(differing, 'object')}."
            )
    objects.text |= text
    return order


def _check_shared_columns(objects: Dataset, table: Table, others: Mapping[str, list[str]]) -> None:
    """A numeric id that passes for a feature shows that the files were joined on something else."""
    for name in others.keys() & set(objects.columns or ()) if objects.values.dtype != object else ():
        own = objects.values[:, (objects.columns or []).index(name)]
        theirs = np.array([float(cell) if cell.isdecimal() else np.nan for cell in others[name]])
        if len(set(own)) == len(own) and set(own) == set(theirs) and (own != theirs).any():
            used = quoted(table.reading.id_column) if table.reading.id_column else "position"
            raise InvalidInputError(
                f"The files could be joined by {used} or by {quoted(name)}, which both have, and the two disagree. "
                "Name the column to join by in id_column (--id-column)."
            )


def _ask_which_labels(objects: Dataset, others: Mapping[str, list[str]]) -> None:
    if others and objects.text["label"] not in others.values():
        own = quoted(objects.reading.label_column or "label")
        raise InvalidInputError(
            f"label_column: which column holds the labels, {own} of the {objects.kind} file or {listing(others, 40)} "
            "of the labels file? Name it in label_column (--label-column)."
        )


def _attach_file(
    objects: Dataset, source: Source, covariates: Collection[str], *, needs_labels: bool
) -> Mapping[str, list[str]]:
    """Join the labels file. Gives its unused columns, in the objects' order."""
    lacking = {
        role: name
        for role, name in source.roles.items()
        if (needs_labels if role == "label" else role not in objects.text)
    }
    reading, named = objects.reading, source.id_column
    # Where the data has the named column, the labels file may call its own ids otherwise.
    is_optional = named is not None and name_key(named) == name_key(reading.id_column or "")
    with naming("labels"):
        table = read_metadata(
            source.files["labels"],
            lacking,
            id_column=None if is_optional else named,
            usual_id_column=named or source.remembered_id_column,
            known_ids=set(objects.ids or ()),
            count=len(objects.values),
            limits=source.limits,
            missing_values=source.missing_values,
            optional=list(objects.text),
        )
    is_by_id, unjoined = table.ids is not None and objects.ids is not None, replace(objects)
    order = _join(objects, table, _LABELS_FILE)
    if not is_by_id:
        require_same_order(unjoined, table.ids, _LABELS_FILE, source)
    others = {name: [cells[i] for i in order] for name, cells in table.others.items()}
    if named is None:
        _check_shared_columns(objects, table, others)
    if "label" in lacking and "label" not in table.text and lacking["label"] is None:
        _ask_which_labels(objects, others)
    if "label" in table.text and reading.label_column:
        reading.left_out.append(f"the column {quoted(reading.label_column)} (the labels file has the labels)")
    # The model looks for this column in new files, where a mere number would mean something else.
    if not is_numbered(table.reading.id_column or ""):
        reading.id_column = reading.id_column or table.reading.id_column
    reading.label_column = table.reading.label_column or reading.label_column
    reading.group_column = table.reading.group_column or reading.group_column
    notes = Notes([f"{each}, in {_LABELS_FILE}" for each in table.reading.left_out])
    notes.warnings += [f"In {_LABELS_FILE}: {each}" for each in table.warnings]
    used = set(map(name_key, covariates))
    notes.leave_columns([name for name in others if name_key(name) not in used], f"in {_LABELS_FILE}")
    notes.add_to(objects)
    return others


def _inline(values: Given, role: str, objects: Dataset, codes: MissingCodes) -> Table:
    cells = codes.blanked([as_text(value) for value in (values.values() if isinstance(values, Mapping) else values)])
    if not isinstance(values, Mapping):
        return Table(None, {role: cells})
    if objects.ids is None:
        # The keys of a JSON object have no order to lend, so they must be the positions.
        order = positions(objects.names, list(values), f"{objects.kind} (by position, as ids is not given)", f"{role}s")
        return Table(None, {role: [cells[i] for i in order]})
    return Table(list(values), {role: cells})


def attach_text(
    objects: Dataset, source: Source, given: Mapping[str, Given | None], covariates: Collection[str] = ()
) -> Mapping[str, list[str]]:
    """Fill `objects.text` from the labels file and from the request's own values, which `given` holds by role.

    `covariates` names further columns that will be read, and so are not reported as left out.
    Gives the labels file's other columns.
    """
    objects.text = {role: MissingCodes(source.missing_values).blanked(cells) for role, cells in objects.text.items()}
    others = (
        _attach_file(objects, source, covariates, needs_labels="label" in given) if "labels" in source.files else {}
    )
    for role, name in source.roles.items():
        if name is not None and role not in objects.text:
            is_table = objects.columns and objects.columns != objects.ids
            columns = f" The features are {listing(objects.columns or (), 40)}." if is_table else ""
            raise InvalidInputError(
                f"{role.partition(':')[0]}_column: no uploaded file has a column {quoted(name)}.{columns}"
            )
    for role, values in given.items():
        if values is not None:
            _join(objects, _inline(values, role, objects, MissingCodes(source.missing_values)), f"{role}s")
    if "label" in given and "label" not in objects.text:
        raise InvalidInputError(
            "labels: they are missing. Send labels, a labels file, or label_column for a table of vectors. "
            "Without a header, a column is named by its number, from 1."
        )
    return others

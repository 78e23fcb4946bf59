"""Labels, groups and ids, joined to the objects that they describe."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import ne

from protolvq.dataset.cells import category_key
from protolvq.dataset.ids import check_names, counts_rows, names_patients, positions
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, as_text, checked_names
from protolvq.dataset.reading import Notes, counted
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import is_numbered, name_key
from protolvq.io.metadata import Table, read_ids, read_metadata
from protolvq.io.source import Source, naming

_LABELS_FILE = "the labels file"
# Among fewer objects, two unrelated columns may hold the same numbers by chance.
_FEWEST_TO_TELL = 4

Given = Sequence[object] | Mapping[str, object]
"""One value per object: a list in row order, or keyed by id."""


def require_same_order(
    objects: Dataset, ids: list[str] | None, file: str, source: Source
) -> None:
    """Ask before joining by position where one side has ids, since the other may well be in another order."""
    named = objects.ids or ids
    if named and len(named) > 1 and not source.in_order and not counts_rows(named):
        having, lacking = (
            (f"the {objects.kind}", file)
            if objects.ids
            else (file, f"the {objects.kind}")
        )
        raise InvalidInputError(
            f"in_order: there are ids in {having} but none in {lacking}, so nothing shows which rows belong together. "
            "Give both ids, or set in_order (--in-order) if they list the objects in the same order."
        )


def with_ids(objects: Dataset, source: Source, ids: Sequence[object] | None) -> Dataset:
    """Name the objects of a file by the request's ids or its file of ids, unless the file names them itself."""
    own = objects.ids or []
    # In training, a patient's several rows become a group once the labels are joined.
    are_patients = source.training and names_patients(
        objects.reading.id_column or "", or_records=True
    )
    with naming(objects.kind):
        check_names(list(dict.fromkeys(own)) if are_patients else own, "ids")
    if "ids" in source.files:
        with naming("ids"):
            ids = read_ids(
                source.files["ids"],
                len(objects.values),
                limits=source.limits,
                known_ids=own,
            )
    given = checked_names(ids, len(objects.values), "ids", "rows")
    if given and own and given != own:
        raise InvalidInputError(
            f"ids: the {objects.kind} file names its own rows, and differently. Leave out one of the two."
        )
    return replace(objects, ids=own or given)


def _order(objects: Dataset, table: Table, source: str) -> Sequence[int]:
    """Each object's row in the table."""
    if table.ids is None or objects.ids is None:
        for role, values in table.text.items() or [("row", table.ids or objects.names)]:
            if len(values) != len(objects.values):
                raise InvalidInputError(
                    f"{source}: there are {len(values)} for {len(objects.values)} objects. Give one {role} for each "
                    "object, or ids on both sides to join them by."
                )
        return range(len(objects.values))
    offered, columns = set(table.ids), objects.columns or ()
    if offered.isdisjoint(objects.ids) and 2 * len(offered.intersection(columns)) > len(
        columns
    ):
        raise InvalidInputError(
            f"The ids in {source} name the columns of the {objects.kind}, not the rows. Turn the table round, so that "
            "it has one row per object."
        )
    return positions(objects.ids, table.ids, objects.kind, source)


def _joined(objects: Dataset, table: Table, source: str) -> Dataset:
    """The objects, with the table's columns in their own order."""
    order, notes, join = (
        _order(objects, table, source),
        Notes(),
        f"by position, in the order of {source}",
    )
    text, others = (
        {name: [cells[i] for i in order] for name, cells in each.items()}
        for each in (table.text, table.others)
    )
    if table.ids is not None and objects.ids is not None:
        column, known = table.reading.id_column, set(objects.ids)
        join = (
            f"by id, to the column {quoted(column)} of {source}"
            if column
            else f"by id, to the keys of {source}"
        )
        if extra := sum(name not in known for name in table.ids):
            notes.leave_rows(extra, f"of {source}, matching no object")
            notes.warnings.append(
                f"Ignored {counted(extra, 'extra row')} of {source}, matching no object."
            )
    if differing := sum(map(ne, objects.text.get("label", ()), text.get("label", ()))):
        notes.warnings.append(
            f"The labels were taken from {source}. The {objects.kind} file has labels too, which differ for "
            f"{counted(differing, 'object')}."
        )
    ids = objects.ids or checked_names(table.ids, len(order), source, "objects")
    objects = replace(
        objects,
        ids=ids,
        text={**objects.text, **text},
        others={**objects.others, **others},
    )
    return objects.noting(
        *notes, join=join if "label" in text else objects.reading.join
    )


def _check_shared_columns(
    objects: Dataset, others: Mapping[str, list[str]], used: str | None
) -> None:
    """A numeric id that passes for a value, or for nothing, shows that the files were joined on something else."""
    is_table = objects.values.ndim == 2
    features = objects.columns or [] if is_table else []
    # Without a header or ids, it is the first column, which a file of series takes for its labels.
    first = objects.values[:, 0].tolist() if is_table else objects.text.get("label", [])
    first = [] if objects.ids or len(first) < _FEWEST_TO_TELL else first
    for name, cells in others.items():
        own = (
            objects.values[:, features.index(name)].tolist()
            if name in features
            else objects.others.get(name, first)
        )
        own, theirs = (
            list(map(category_key, own)),
            list(map(category_key, cells if own else ())),
        )
        if len(set(own)) == len(own) and set(own) == set(theirs) and own != theirs:
            raise InvalidInputError(
                f"The files could be joined by {quoted(used) if used else 'position'} or by {quoted(name)}, which both "
                "have, and the two disagree. Name the column to join by in id_column (--id-column)."
            )


def _with_labels_file(
    objects: Dataset, source: Source, covariates: Collection[str], *, needs_labels: bool
) -> Dataset:
    lacking = {
        role: name
        for role, name in source.roles.items()
        if (needs_labels if role == "label" else role not in objects.text)
    }
    reading, named = objects.reading, source.id_column
    # Where the data has the named column, the labels file may call its own ids otherwise.
    is_optional = named is not None and name_key(named) == name_key(
        reading.id_column or ""
    )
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
    joined, read = _joined(objects, table, _LABELS_FILE), table.reading
    others = {name: joined.others[name] for name in table.others}
    if table.ids is None or objects.ids is None:
        require_same_order(objects, table.ids, _LABELS_FILE, source)
    if named is None:
        _check_shared_columns(objects, others, read.id_column)
    is_guessed = lacking.get("label", "") is None and "label" not in table.text
    if is_guessed and others and joined.text["label"] not in others.values():
        raise InvalidInputError(
            f"label_column: which column holds the labels, {quoted(reading.label_column or 'label')} of the "
            f"{objects.kind} file or {listing(others, 40)} of the labels file? "
            "Name it in label_column (--label-column)."
        )
    notes, used = (
        Notes([f"In {_LABELS_FILE}: {each}" for each in table.warnings]),
        set(map(name_key, covariates)),
    )
    if "label" in table.text and reading.label_column:
        notes.leave_columns([reading.label_column], "the labels file has the labels")
    notes.left_out.extend(f"{each}, in {_LABELS_FILE}" for each in read.left_out)
    notes.leave_columns(
        [name for name in others if name_key(name) not in used], f"in {_LABELS_FILE}"
    )
    return joined.noting(
        *notes,
        # The model looks for this column in new files, where a mere number would mean something else.
        id_column=reading.id_column
        if is_numbered(read.id_column or "")
        else reading.id_column or read.id_column,
        label_column=read.label_column or reading.label_column,
        group_column=read.group_column or reading.group_column,
    )


def _inline(values: Given, role: str, objects: Dataset, codes: MissingCodes) -> Table:
    cells = codes.blanked(
        [
            as_text(value)
            for value in (values.values() if isinstance(values, Mapping) else values)
        ]
    )
    if not isinstance(values, Mapping):
        return Table(None, {role: cells})
    if objects.ids is None:
        # The keys of a JSON object have no order to lend, so they must be the positions.
        order = positions(
            objects.names,
            list(values),
            f"{objects.kind} (by position, as ids is not given)",
            f"{role}s",
        )
        return Table(None, {role: [cells[i] for i in order]})
    return Table(list(values), {role: cells})


def with_text(
    objects: Dataset,
    source: Source,
    given: Mapping[str, Given | None],
    covariates: Collection[str] = (),
) -> Dataset:
    """Join the labels file, and the request's own values, which `given` holds by role.

    `covariates` names further columns that will be read, and so are not reported as left out.
    """
    codes = MissingCodes(source.missing_values)
    objects = replace(
        objects,
        text={role: codes.blanked(cells) for role, cells in objects.text.items()},
    )
    if "labels" in source.files:
        objects = _with_labels_file(
            objects, source, covariates, needs_labels="label" in given
        )
    for role, name in source.roles.items():
        if name is not None and role not in objects.text:
            is_table = objects.columns and objects.columns != objects.ids
            columns = (
                f" The features are {listing(objects.columns or (), 40)}."
                if is_table
                else ""
            )
            raise InvalidInputError(
                f"{role.partition(':')[0]}_column: no uploaded file has a column {quoted(name)}.{columns}"
            )
    for role, values in given.items():
        if values is not None:
            objects = _joined(
                objects, _inline(values, role, objects, codes), f"{role}s"
            )
    if "label" in given and "label" not in objects.text:
        raise InvalidInputError(
            "labels: they are missing. Send labels, a labels file, or label_column for a table of vectors. "
            "Without a header, a column is named by its number, from 1."
        )
    return objects

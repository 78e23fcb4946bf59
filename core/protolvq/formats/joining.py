"""Labels, groups and ids, joined to the objects that they describe."""

from collections.abc import Mapping, Sequence

from protolvq.data.ids import check_names, positions
from protolvq.data.objects import Objects, as_text, checked_names
from protolvq.data.source import Source, naming
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.formats.table import Table, read_ids, read_metadata

Given = Sequence[object] | Mapping[str, object]
"""One value per object: a list in row order, or keyed by id."""


def attach_ids(objects: Objects, source: Source, ids: Sequence[object] | None) -> None:
    """Name the objects of a file by the request's ids or its file of ids, unless the file names them itself."""
    with naming(objects.kind):
        check_names(objects.ids or [], "ids")
    if "ids" in source.files:
        with naming("ids"):
            ids = read_ids(source.files["ids"], len(objects.values), limits=source.limits)
    given = checked_names(ids, len(objects.values), "ids", "rows")
    if given and objects.ids and given != objects.ids:
        raise InvalidInputError(
            f"ids: the {objects.kind} file names its own rows, and differently. Leave out one of the two."
        )
    objects.ids = objects.ids or given


def _join(objects: Objects, table: Table, source: str) -> None:
    if table.ids is not None and objects.ids is not None:
        order = positions(objects.ids, table.ids, objects.kind, source)
        objects.text |= {role: [values[i] for i in order] for role, values in table.text.items()}
        if extra := sorted(set(table.ids) - set(objects.ids)):
            objects.warnings.append(
                f"Ignored {len(extra)} extra rows of {source} that match no object: {listing(extra)}."
            )
        return
    for role, values in table.text.items():
        if len(values) != len(objects.values):
            raise InvalidInputError(
                f"{source}: there are {len(values)} for {len(objects.values)} objects. Give one {role} for each "
                "object, or ids on both sides to join them by."
            )
    objects.text |= table.text
    if table.ids is not None:
        objects.ids = checked_names(table.ids, len(objects.values), source, "objects")
        objects.warnings.append(
            f"The {objects.kind} have no ids, so their rows were taken to be in the order of {source}."
        )


def _inline(values: Given, role: str, objects: Objects) -> Table:
    if not isinstance(values, Mapping):
        return Table(None, {role: [as_text(value) for value in values]})
    if objects.ids is None:
        # The keys of a JSON object have no order to lend, so they must be the positions.
        order = positions(objects.names, list(values), f"{objects.kind} (by position, as ids is not given)", f"{role}s")
        listed = list(values.values())
        return Table(None, {role: [as_text(listed[i]) for i in order]})
    return Table(list(values), {role: [as_text(value) for value in values.values()]})


def attach_text(objects: Objects, source: Source, given: Mapping[str, Given | None]) -> None:
    """Fill `objects.text` from the labels file and from the request's own values, which `given` holds by role."""
    if "labels" in source.files:
        lacking = {role: name for role, name in source.roles.items() if role == "label" or role not in objects.text}
        with naming("labels"):
            table = read_metadata(
                source.files["labels"],
                lacking,
                id_column=source.id_column,
                known_ids=set(objects.ids or ()),
                count=len(objects.values),
                limits=source.limits,
            )
        _join(objects, table, "the labels file")
    for role, name in source.roles.items():
        if name is not None and role not in objects.text:
            is_table = objects.columns and objects.columns != objects.ids
            columns = f" The features are {listing(objects.columns or (), 40)}." if is_table else ""
            raise InvalidInputError(f"{role}_column: no uploaded file has a column {quoted(name)}.{columns}")
    for role, values in given.items():
        if values is not None:
            _join(objects, _inline(values, role, objects), f"{role}s")
    if "label" in given and "label" not in objects.text:
        raise InvalidInputError(
            "labels: they are missing. Send labels, a labels file, or label_column for a table of vectors."
        )

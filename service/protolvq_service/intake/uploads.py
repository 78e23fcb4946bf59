"""Uploaded files as objects, and labels joined to objects by id."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.formats import FileLimits, Table, read_ids, read_matrix, read_metadata, read_vectors
from protolvq.ids import check_names, positions

from protolvq_service.intake.objects import Kind, Objects, as_text, checked_names
from protolvq_service.intake.payload import Files, naming
from protolvq_service.schemas.requests import FileColumns, Labels
from protolvq_service.settings import Settings


def _roles(request: FileColumns) -> dict[str, str | None]:
    """Labels are always looked for, so that they never pass for a feature; other roles only when named."""
    named = {role: getattr(request, f"{role}_column", None) for role in ("label", "group", "subgroup")}
    return {role: name for role, name in named.items() if name is not None or role == "label"}


def _limits(settings: Settings, most_rows: int) -> FileLimits:
    return FileLimits(settings.max_upload_bytes, most_rows, settings.max_features)


def _read_data(
    kind: Kind, request: FileColumns, files: Files, limits: FileLimits, wanted: Sequence[str] | None
) -> Objects:
    if kind == "dissimilarities":
        matrix = read_matrix(files[kind], limits=limits, known_ids=wanted or ())
        rows, columns = matrix.row_ids, matrix.column_ids
        # `mash dist` lists the reference, which is the prototype, first.
        if wanted and matrix.from_pairs and set(wanted) <= set(rows or ()) and not set(wanted) <= set(columns or ()):
            return Objects(kind, matrix.values.T, columns, rows)
        return Objects(kind, matrix.values, rows, columns)
    known_ids: Collection[str] = ()
    if "labels" in files and request.id_column is None:
        # The labels' ids tell a column of numeric ids from a feature.
        with suppress(InvalidInputError):
            known_ids = set(read_metadata(files["labels"], {}, limits=limits).ids or ())
    table = read_vectors(
        files[kind],
        _roles(request),
        id_column=request.id_column,
        features=wanted,
        known_ids=known_ids,
        limits=limits,
    )
    return Objects(kind, table.values, table.ids, table.feature_names, table.text)


def read_objects(
    kind: Kind,
    request: FileColumns,
    files: Files,
    settings: Settings,
    most_rows: int,
    ids: Sequence[object] | None,
    wanted: Sequence[str] | None = None,
) -> Objects:
    """`wanted` names the only columns that a model needs."""
    limits = _limits(settings, most_rows)
    with naming(kind):
        objects = _read_data(kind, request, files, limits, wanted)
        check_names(objects.ids or [], "ids")
    if "ids" in files:
        with naming("ids"):
            ids = read_ids(files["ids"], len(objects.values), limits=limits)
    given = checked_names(ids, len(objects.values), "ids", "rows")
    if given and objects.ids and given != objects.ids:
        raise InvalidInputError(f"ids: the {kind} file names its own rows, and differently. Leave out one of the two.")
    objects.ids = objects.ids or given
    return objects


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


def _inline(values: Labels, role: str, objects: Objects) -> Table:
    if isinstance(values, list):
        return Table(None, {role: [as_text(value) for value in values]})
    if objects.ids is None:
        # The keys of a JSON object have no order to lend, so they must be the positions.
        order = positions(objects.names, list(values), f"{objects.kind} (by position, as ids is not given)", f"{role}s")
        listed = list(values.values())
        return Table(None, {role: [as_text(listed[i]) for i in order]})
    return Table(list(values), {role: [as_text(value) for value in values.values()]})


def attach_text(objects: Objects, request: FileColumns, files: Files, settings: Settings) -> None:
    """Fills `objects.text` from the labels file and the request, and insists on labels."""
    roles = _roles(request)
    if "labels" in files:
        lacking = {role: name for role, name in roles.items() if role == "label" or role not in objects.text}
        with naming("labels"):
            table = read_metadata(
                files["labels"],
                lacking,
                id_column=request.id_column,
                known_ids=set(objects.ids or ()),
                count=len(objects.values),
                limits=_limits(settings, settings.max_objects),
            )
        _join(objects, table, "the labels file")
    for role, name in roles.items():
        if name is not None and role not in objects.text:
            columns = (
                f" The features are {listing(objects.columns, 40)}."
                if objects.kind == "vectors" and objects.columns
                else ""
            )
            raise InvalidInputError(f"{role}_column: no uploaded file has a column {quoted(name)}.{columns}")
    for role in ("label", "group", "subgroup"):
        if (values := getattr(request, f"{role}s", None)) is not None:
            _join(objects, _inline(values, role, objects), f"{role}s")
    if "label" not in objects.text:
        raise InvalidInputError(
            "labels: they are missing. Send labels, a labels file, or label_column for a table of vectors."
        )

"""Covariates, from the request or a file, joined to the objects that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from protolvq.dataset.cells import blanked_cells, record_objects
from protolvq.dataset.ids import check_names, name_key, positions
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import NOTHING_READ
from protolvq.dataset.replicates import keys_among
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError, listing
from protolvq.io.source import Source, errors_about
from protolvq.kinds.table import KINDS

Given = Sequence[Mapping[str, object]] | Mapping[str, Mapping[str, object]]
"""One record per object: a list in row order, or keyed by id."""

_KIND = "covariates"


def with_covariates(
    objects: Dataset,
    source: Source,
    given: Given | None,
    columns: list[str] | None,
    *,
    required: list[str] | None = None,
) -> Dataset:
    """Join covariates to objects, in the objects' order.

    They come from `given`, from the covariates file, or else from the named columns of
    the labels file or of a table of objects. The labels must have been joined before.

    Parameters
    ----------
    given : list or dict of records, or None
        The request's field `covariates`.
    columns : list of str or None
        Picks among the covariates in training.
    required : list of str or None
        The covariates of a trained model.
    """
    is_sent = given is not None or _KIND in source.files
    if source.training:
        names = columns or None
    else:
        names = required
        if required is None and (is_sent or columns):
            raise InvalidInputError(
                f"{_KIND}: the model was trained without any. Leave them out."
            )
    if not is_sent and names is None:
        return objects

    table = _read(objects, source, given, names)
    codes = MissingCodes(source.missing_values)
    table = replace(table, values=blanked_cells(table.values, codes))
    if source.training:
        # Naming a covariate keeps it. What was left out is noted once it is described.
        picked = table.columns if names else None
        if not is_sent:
            table = replace(table, reading=NOTHING_READ)
        return replace(objects, covariates=replace(table, picked=picked))
    return replace(objects, covariates=table).with_notes(table.warnings)


def _read(
    objects: Dataset, source: Source, given: Given | None, names: list[str] | None
) -> Dataset:
    """Read the covariates from the one place that holds them."""
    has_own_file = _KIND in source.files
    if given is not None and has_own_file:
        raise InvalidInputError(
            f"{_KIND}: they were sent both as a field and as a file. Leave one out."
        )
    part = _KIND if has_own_file else _file_with(names or (), objects, source)
    if given is None and part is None:
        raise InvalidInputError(
            f"{_KIND}: they are missing, and the model needs "
            f"{listing(names or (), 40)} for every object. Send them in covariates "
            "(--covariates FILE)."
        )
    check_names(names or [], "covariate_columns")
    if given is not None:
        return _from_field(given, objects, names)
    assert part is not None
    return _from_file(part, source, objects, names)


def _file_with(names: Sequence[str], objects: Dataset, source: Source) -> str | None:
    """Tell which other file holds covariates: that of labels, or that of objects."""
    in_labels_file = set(map(name_key, objects.others))
    has_them = "labels" in source.files and in_labels_file >= set(map(name_key, names))
    is_table = objects.kind in source.files and KINDS[objects.kind].has_entry_form
    if is_table and not has_them:
        return objects.kind
    return "labels" if "labels" in source.files else None


def _from_field(given: Given, objects: Dataset, names: list[str] | None) -> Dataset:
    """Read the covariates that stand in the request itself."""
    if isinstance(given, Mapping):
        records = list(given.values())
        keys = keys_among(objects, given)
        order = positions(keys, list(given), objects.kind, _KIND)
        rows = [records[place] for place in order]
    else:
        rows = list(given)
        if len(rows) != len(objects.values):
            raise InvalidInputError(
                f"{_KIND}: there are {len(rows)} for {len(objects.values)} objects. "
                "Give one for each, or key them by id."
            )

    lacking = [name for name in names or () if not any(name in row for row in rows)]
    if lacking:
        raise InvalidInputError(
            f"{_KIND}: no row has {listing(lacking)}. "
            "Correct the name, or send null where a value is missing."
        )
    wanted = Wanted(names, "the covariates") if names else None
    return record_objects(_KIND, rows, objects.ids, columns=None, wanted=wanted)


def _from_file(
    part: str, source: Source, objects: Dataset, names: list[str] | None
) -> Dataset:
    """Read the file of the field `part`, and join it by id or else by order."""
    # The readers of files load only when there is one.
    from protolvq.io.joining import require_same_order
    from protolvq.kinds.records.files import read_file

    known_ids = {*(objects.ids or source.known_ids), *objects.text.get("sample", ())}
    covariate_source = replace(
        source,
        files={_KIND: source.files[part]},
        wanted=names,
        known_ids=known_ids,
        id_column_is_elsewhere=bool(known_ids),
    )
    with errors_about(part):
        table = read_file(covariate_source, _KIND)

    if part == objects.kind and len(table.values) == len(objects.values):
        # It is the same file, whose ids may repeat or be absent.
        return replace(table, ids=objects.ids)
    if table.ids is not None and objects.ids is not None:
        keys = keys_among(objects, table.ids)
        order = positions(keys, table.ids, objects.kind, f"the {part} file")
        table = table.subset(order)
    elif len(table.values) != len(objects.values):
        raise InvalidInputError(
            f"{part} file: there are {len(table.values)} rows for "
            f"{len(objects.values)} objects. Give one row for each object, or ids on "
            "both sides to join them by."
        )
    else:
        require_same_order(objects, table.ids, f"the {part} file", source)
    return replace(table, ids=objects.ids)

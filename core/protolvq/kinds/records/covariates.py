"""Covariates, from the request or from a file, joined to the objects that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from protolvq.dataset.cells import blanked_cells, record_objects
from protolvq.dataset.ids import check_names, positions
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError, listing
from protolvq.io.source import Source, naming
from protolvq.kinds.records.screening import screened

Given = Sequence[Mapping[str, object]] | Mapping[str, Mapping[str, object]]
"""One record per object: a list in row order, or keyed by id."""

_KIND = "covariates"


def _inline(given: Given, objects: Dataset, names: list[str] | None) -> Dataset:
    if isinstance(given, Mapping):
        keyed = list(given.values())
        rows = [
            keyed[i] for i in positions(objects.names, list(given), objects.kind, _KIND)
        ]
    elif len(rows := list(given)) != len(objects.values):
        raise InvalidInputError(
            f"{_KIND}: there are {len(rows)} for {len(objects.values)} objects. Give one for each, or key them by id."
        )
    if lacking := [
        name for name in names or () if not any(name in row for row in rows)
    ]:
        raise InvalidInputError(
            f"{_KIND}: no row has {listing(lacking)}. Correct the name, or send null where a value is missing."
        )
    return record_objects(
        _KIND,
        rows,
        objects.ids,
        None,
        Wanted(names, "the covariates") if names else None,
    )


def _from_file(
    part: str, source: Source, objects: Dataset, names: list[str] | None
) -> Dataset:
    # The readers of files load only when there is one.
    from protolvq.io.joining import require_same_order
    from protolvq.kinds.records.files import read_file

    known_ids = set(objects.ids or source.known_ids)
    own = replace(
        source, files={_KIND: source.files[part]}, wanted=names, known_ids=known_ids
    )
    with naming(part):
        table = read_file(replace(own, id_column_is_elsewhere=bool(known_ids)), _KIND)
    if table.ids is not None and objects.ids is not None:
        table = table.subset(
            positions(objects.ids, table.ids, objects.kind, f"the {part} file")
        )
    elif len(table.values) != len(objects.values):
        raise InvalidInputError(
            f"{part} file: there are {len(table.values)} rows for {len(objects.values)} objects. Give one row for "
            "each object, or ids on both sides to join them by."
        )
    else:
        require_same_order(objects, table.ids, f"the {part} file", source)
    return replace(table, ids=objects.ids)


def _screened(table: Dataset, labels: list[str], *, named: bool) -> Dataset:
    """Leave out what is no measurement. A copy of the label stays only if the sender asked for it by name."""
    table = screened(replace(table, picked=table.columns if named else None), labels)
    if not named and "label" in table.text:
        raise InvalidInputError(
            f"covariate_columns: the covariates file also holds the labels, so some of "
            f"{listing(table.columns or (), 40)} "
            "may be known only after the diagnosis. Name the ones to use in covariate_columns (--covariate)."
        )
    return table


def with_covariates(
    objects: Dataset,
    source: Source,
    given: Given | None,
    columns: list[str] | None,
    *,
    required: list[str] | None = None,
) -> Dataset:
    """Join covariates, in the objects' order. In training their labels must have been joined before.

    Covariates come from `given`, from the covariates file, or else from the named columns of the labels file.
    `columns` picks among them in training, and `required` names those of a trained model.
    """
    is_sent, names = (
        given is not None or _KIND in source.files,
        columns or None if source.training else required,
    )
    if not source.training and required is None and (is_sent or columns):
        raise InvalidInputError(
            f"{_KIND}: the model was trained without any. Leave them out."
        )
    if not is_sent and names is None:
        return objects
    if given is not None and _KIND in source.files:
        raise InvalidInputError(
            f"{_KIND}: they were sent both as a field and as a file. Leave one out."
        )
    if not is_sent and "labels" not in source.files:
        raise InvalidInputError(
            f"{_KIND}: they are missing, and the model needs {listing(names or (), 40)} for every object. Send them "
            "in covariates (--covariates FILE)."
        )
    check_names(names or [], "covariate_columns")
    part = _KIND if is_sent else "labels"
    table = (
        _from_file(part, source, objects, names)
        if given is None
        else _inline(given, objects, names)
    )
    table = replace(
        table, values=blanked_cells(table.values, MissingCodes(source.missing_values))
    )
    if source.training:
        table = _screened(table, objects.text["label"], named=names is not None)
    left_out = (
        f"of the covariates, {note}" for note in table.reading.left_out if is_sent
    )
    return replace(objects, covariates=table).noting(
        table.warnings, left_out, covariate_columns=table.columns or []
    )

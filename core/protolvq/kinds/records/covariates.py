"""Covariates, from the request or a file, joined to the objects that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from protolvq.dataset.cells import blanked_cells, record_objects
from protolvq.dataset.ids import check_names, positions
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError, listing
from protolvq.io.source import Source, errors_about
from protolvq.kinds.records.screening import screened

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
    the labels file. In training, the labels must have been joined before.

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
        table = _screened(table, objects.text["label"], named=names is not None)

    left_out = []
    if is_sent:
        left_out = [f"of the covariates, {note}" for note in table.reading.left_out]
    joined = replace(objects, covariates=table)
    return joined.with_notes(
        table.warnings, left_out, covariate_columns=table.columns or []
    )


def _read(
    objects: Dataset, source: Source, given: Given | None, names: list[str] | None
) -> Dataset:
    """Read the covariates from the one place that holds them."""
    has_own_file = _KIND in source.files
    if given is not None and has_own_file:
        raise InvalidInputError(
            f"{_KIND}: they were sent both as a field and as a file. Leave one out."
        )
    if given is None and not has_own_file and "labels" not in source.files:
        raise InvalidInputError(
            f"{_KIND}: they are missing, and the model needs "
            f"{listing(names or (), 40)} for every object. Send them in covariates "
            "(--covariates FILE)."
        )
    check_names(names or [], "covariate_columns")
    if given is not None:
        return _from_field(given, objects, names)
    part = _KIND if has_own_file else "labels"
    return _from_file(part, source, objects, names)


def _from_field(given: Given, objects: Dataset, names: list[str] | None) -> Dataset:
    """Read the covariates that stand in the request itself."""
    if isinstance(given, Mapping):
        records = list(given.values())
        order = positions(objects.names, list(given), objects.kind, _KIND)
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

    known_ids = set(objects.ids or source.known_ids)
    covariate_source = replace(
        source,
        files={_KIND: source.files[part]},
        wanted=names,
        known_ids=known_ids,
        id_column_is_elsewhere=bool(known_ids),
    )
    with errors_about(part):
        table = read_file(covariate_source, _KIND)

    if table.ids is not None and objects.ids is not None:
        order = positions(objects.ids, table.ids, objects.kind, f"the {part} file")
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


def _screened(table: Dataset, labels: list[str], *, named: bool) -> Dataset:
    """Leave out what is no measurement.

    A copy of the label stays only if the sender `named` the columns to use.
    """
    picked = table.columns if named else None
    table = screened(replace(table, picked=picked), labels)
    if not named and "label" in table.text:
        raise InvalidInputError(
            "covariate_columns: the covariates file also holds the labels, so some of "
            f"{listing(table.columns or (), 40)} may be known only after the "
            "diagnosis. Name the ones to use in covariate_columns (--covariate)."
        )
    return table

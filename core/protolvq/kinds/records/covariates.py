"""Covariates, from the request or from a file, joined to the objects that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from protolvq.dataset.cells import blank_codes, record_objects
from protolvq.dataset.ids import check_names, positions
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError, listing
from protolvq.io.source import Source, naming
from protolvq.kinds.records.screening import keep_measurements, screen_fields

Given = Sequence[Mapping[str, object]] | Mapping[str, Mapping[str, object]]
"""One record per object: a list in row order, or keyed by id."""

_KIND = "covariates"


def _inline(given: Given, objects: Dataset, names: list[str] | None) -> Dataset:
    if isinstance(given, Mapping):
        keyed = list(given.values())
        rows = [keyed[i] for i in positions(objects.names, list(given), objects.kind, _KIND)]
    elif len(rows := list(given)) != len(objects.values):
        raise InvalidInputError(
            f"{_KIND}: there are {len(rows)} for {len(objects.values)} objects. Give one for each, or key them by id."
        )
    if lacking := [name for name in names or () if not any(name in row for row in rows)]:
        raise InvalidInputError(
            f"{_KIND}: no row has {listing(lacking)}. Correct the name, or send null where a value is missing."
        )
    return record_objects(_KIND, rows, objects.ids, None, Wanted(names, "the covariates") if names else None)


def _from_file(part: str, source: Source, objects: Dataset, names: list[str] | None) -> Dataset:
    # The readers of files load only when there is one.
    from protolvq.io.joining import require_same_order
    from protolvq.kinds.records.files import read_records

    with naming(part):
        table = read_records(_KIND, replace(source, files={_KIND: source.files[part]}, wanted=names), objects.ids or ())
    if table.ids is not None and objects.ids is not None:
        table.values = table.values[positions(objects.ids, table.ids, objects.kind, f"the {part} file")]
    elif len(table.values) != len(objects.values):
        raise InvalidInputError(
            f"{part} file: there are {len(table.values)} rows for {len(objects.values)} objects. Give one row for "
            "each object, or ids on both sides to join them by."
        )
    else:
        require_same_order(objects, table.ids, f"the {part} file", source)
    table.ids = objects.ids
    return table


def _screen(table: Dataset, text: Mapping[str, list[str]], *, named: bool) -> None:
    """Leave out what is no measurement. A copy of the label stays only if the sender asked for it by name."""
    table.picked, has_labels = table.columns if named else None, "label" in table.text
    keep_measurements(table)
    screen_fields(table, text["label"])
    if not named and has_labels:
        raise InvalidInputError(
            f"covariate_columns: the covariates file also holds the labels, so some of "
            f"{listing(table.columns or (), 40)} "
            "may be known only after the diagnosis. Name the ones to use in covariate_columns (--covariate)."
        )


def attach_covariates(
    objects: Dataset,
    source: Source,
    given: Given | None,
    columns: list[str] | None,
    *,
    required: list[str] | None = None,
) -> None:
    """Set `objects.covariates`, in the objects' order. In training their labels must have been attached.

    Covariates come from `given`, from the covariates file, or else from the named columns of the labels file.
    `columns` picks among them in training, and `required` names those of a trained model.
    """
    is_sent, names = given is not None or _KIND in source.files, columns or None if source.training else required
    if not source.training and required is None and (is_sent or columns):
        raise InvalidInputError(f"{_KIND}: the model was trained without any. Leave them out.")
    if not is_sent and names is None:
        return
    if given is not None and _KIND in source.files:
        raise InvalidInputError(f"{_KIND}: they were sent both as a field and as a file. Leave one out.")
    if not is_sent and "labels" not in source.files:
        raise InvalidInputError(
            f"{_KIND}: they are missing, and the model needs {listing(names or (), 40)} for every object. Send them "
            "in covariates (--covariates FILE)."
        )
    check_names(names or [], "covariate_columns")
    part = _KIND if is_sent else "labels"
    table = _from_file(part, source, objects, names) if given is None else _inline(given, objects, names)
    blank_codes(table.values, MissingCodes(source.missing_values))
    if source.training:
        _screen(table, objects.text, named=names is not None)
    objects.covariates = table
    objects.warnings += table.warnings
    objects.reading.covariate_columns = table.columns or []
    objects.reading.left_out += [f"of the covariates, {note}" for note in table.reading.left_out if is_sent]

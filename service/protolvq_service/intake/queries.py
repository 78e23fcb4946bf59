"""New objects, turned into dissimilarities to one model's prototypes in the model's own order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from protolvq.arrays import Floats
from protolvq.bundle import Bundle
from protolvq.checks import check_dissimilarities, check_vectors, name_of
from protolvq.errors import InvalidInputError, quoted
from protolvq.ids import positions
from protolvq.space import check_measurable

from protolvq_service.intake.objects import Kind, Objects, checked_names, rectangular
from protolvq_service.schemas.requests import NewObjects

_NUMBER_TYPES = {float, int, type(None)}


class Target(NamedTuple):
    """A model version, and whether the caller named exactly that one."""

    bundle: Bundle
    ref: str
    pinned: bool

    def wanted(self, kind: Kind) -> list[str]:
        if kind == "dissimilarities":
            return self.bundle.prototype_ids
        if self.bundle.feature_names is None:
            raise InvalidInputError(
                f"vectors: {self.ref} was trained on a matrix, so it takes dissimilarities to its prototypes. "
                f"GET /models/{self.ref}/prototypes lists them."
            )
        return self.bundle.feature_names

    def describe(self, kind: Kind) -> str:
        return f"the {'features' if kind == 'vectors' else 'prototypes'} of {self.ref}"


class Measured(NamedTuple):
    dissimilarities: Floats
    vectors: Floats | None


def _keyed_values(rows: Sequence[dict[str, Any]], kind: Kind, ids: list[str] | None, target: Target) -> Floats:
    wanted = target.wanted(kind)
    try:
        cells = [[row[name] for name in wanted] for row in rows]
    except KeyError as error:
        lacking = next(i for i, row in enumerate(rows) if error.args[0] not in row)
        positions(wanted, list(rows[lacking]), target.describe(kind), f"row {name_of(ids, lacking)} of {kind}")
        raise
    for position, row in enumerate(cells):
        if not _NUMBER_TYPES.issuperset(map(type, row)):
            column = next(i for i, cell in enumerate(row) if type(cell) not in _NUMBER_TYPES)
            raise InvalidInputError(
                f"{kind}: row {name_of(ids, position)}, column {quoted(wanted[column])} is {quoted(row[column])}, "
                "which is not a number."
            )
    try:
        return np.array(cells, np.float64)
    except OverflowError:
        raise InvalidInputError(f"{kind}: a whole number is too large to be a measurement.") from None


def inline_objects(request: NewObjects, kind: Kind, target: Target) -> Objects:
    rows = getattr(request, kind)
    ids = checked_names(request.ids, len(rows), "ids", "rows")
    if not rows or not isinstance(rows[0], dict):
        values = rectangular(rows, kind, ids)
        return Objects(kind, values, ids, checked_names(request.columns, values.shape[1], "columns", "values a row"))
    if request.columns is not None:
        raise InvalidInputError("columns: it names the columns of arrays, and these rows carry their own names.")
    return Objects(kind, _keyed_values(rows, kind, ids, target), ids, target.wanted(kind))


def _in_model_order(objects: Objects, target: Target) -> Floats:
    kind, wanted = objects.kind, target.wanted(objects.kind)
    if kind == "dissimilarities" and not target.pinned and (objects.columns is None or target.bundle.ids_generated):
        why = "columns without names" if objects.columns is None else "this model's generated prototype ids"
        raise InvalidInputError(
            f"model: {why} mean other prototypes after retraining, so they need a pinned version. Name the version "
            f"whose /prototypes you measured against; the present one is {target.ref}."
        )
    if objects.columns is None and objects.values.shape[1] != len(wanted):
        raise InvalidInputError(
            f"{kind}: the rows have {objects.values.shape[1]} values, but {target.describe(kind)} are {len(wanted)}. "
            "Send one value for each, in order, or name the columns."
        )
    if objects.columns is None or objects.columns == wanted:
        return objects.values
    return objects.values[:, positions(wanted, objects.columns, target.describe(kind), f"the columns of {kind}")]


def measure(objects: Objects, target: Target) -> Measured:
    values = np.ascontiguousarray(_in_model_order(objects, target), np.float64)
    wanted, space = target.wanted(objects.kind), target.bundle.model.space
    if objects.kind == "dissimilarities" or space is None:
        check_dissimilarities(values, objects.ids, wanted)
        return Measured(values, None)
    check_vectors(values, objects.ids, wanted, allow_missing=space.scaling.fill is not None)
    if space.scaling.fill is not None and (empty := np.isnan(values).all(axis=1)).any():
        raise InvalidInputError(
            f"vectors: row {name_of(objects.ids, int(empty.argmax()))} has no values, so there is nothing to classify."
        )
    if space.relevances is None:
        check_measurable(space.scaling.apply(values), space.metric, objects.ids)
    return Measured(space.measure(values), values)

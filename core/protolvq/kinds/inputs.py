"""The request fields that carry objects, and the kinds that read them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_origin

from pydantic import BaseModel, ConfigDict, Field, JsonValue, create_model

from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, checked_names
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.source import Source, naming
from protolvq.kinds.base import Kind
from protolvq.kinds.matrix.space import MATRIX
from protolvq.kinds.table import FAIL_FAST, KINDS, KeyedRows, check_suits
from protolvq.measures.space import ModelNames, Space

Ids = Annotated[list[str | int], FAIL_FAST]
_IN_ORDER = Field(union_mode="left_to_right")
METRIC_NAMES = dict.fromkeys(
    metric for entry in KINDS.values() for metric in entry.metrics
)


def _optional(rows: Any) -> Any:
    return (
        Annotated[rows | None, _IN_ORDER] if get_origin(rows) is Union else rows | None
    )


if TYPE_CHECKING:
    KindName = str
    MetricName = str
    _Objects = BaseModel
else:
    KindName = Literal[*KINDS]
    MetricName = Literal[*METRIC_NAMES]
    _Objects = create_model(
        "Objects",
        **{
            name: (_optional(entry.rows), Field(None, description=entry.in_json))
            for name, entry in KINDS.items()
        },
    )


class Inputs(_Objects):
    """The fields that carry objects. Unknown fields are refused, and nothing is coerced from another type."""

    model_config = ConfigDict(extra="forbid", strict=True)

    covariates: Annotated[
        KeyedRows | dict[str, dict[str, JsonValue]] | None, _IN_ORDER
    ] = Field(
        None,
        description="Further facts about the same objects, as records: in row order, or keyed by id",
    )
    covariate_columns: list[str] | None = Field(
        None,
        description="The covariates to use, among the columns of the covariates file or else the labels file",
    )
    columns: Ids | None = Field(None, description="Names the columns of arrays")
    ids: Ids | None = None
    id_column: str | None = Field(None, description="Uploads only")
    in_order: bool = Field(
        False,
        description="Says that files with ids on one side only list the objects in one order",
    )
    value_column: str | None = Field(
        None, description="Uploads only: the column that holds a list of pairs' values"
    )

    def kind(self, files: Collection[str] = ()) -> str:
        """Tell which one kind of input the request holds, in its fields or its files."""
        return only_kind(
            [kind for kind in KINDS if getattr(self, kind) is not None or kind in files]
        )

    def rows(self) -> Sequence[Any]:
        """Give the objects that stand in the request's own field."""
        return next(
            (rows for kind in KINDS if (rows := getattr(self, kind)) is not None), ()
        )

    def known_ids(self, labels: object) -> set[str]:
        """Give the ids that keyed labels, or else `ids`, name. They tell a file's rows from its columns."""
        return set(map(str, labels if isinstance(labels, dict) else self.ids or ()))

    def with_covariates(
        self, objects: Dataset, source: Source, required: list[str] | None = None
    ) -> Dataset:
        """Join the request's covariates to its objects. `required` names those of a trained model."""
        if not (
            required
            or self.covariates is not None
            or self.covariate_columns
            or "covariates" in source.files
        ):
            return objects
        from protolvq.kinds.records.covariates import with_covariates

        return with_covariates(
            objects, source, self.covariates, self.covariate_columns, required=required
        )

    def objects(
        self, kind: Kind, source: Source, wanted: Wanted | None = None
    ) -> Dataset:
        """Read the request's objects, from its field or from its file."""
        if kind.name in source.files:
            objects = self._from_file(kind, source)
        elif "ids" in source.files:
            raise InvalidInputError(
                "ids: a file of ids goes with a file of data. Put the ids in options instead."
            )
        else:
            rows = self.rows()
            objects = kind.from_rows(
                rows,
                checked_names(self.ids, len(rows), "ids", "rows"),
                self.columns,
                wanted,
            )
        codes = MissingCodes(source.missing_values)
        return (
            replace(objects, values=kind.blanked(objects, codes)) if codes else objects
        )

    def _from_file(self, kind: Kind, source: Source) -> Dataset:
        from protolvq.io.joining import with_ids
        from protolvq.io.metadata import with_label_ids

        with naming(kind.name):
            objects = kind.from_file(with_label_ids(source))
        objects = with_ids(objects, source, self.ids)
        given = checked_names(
            self.columns, objects.values.shape[-1], "columns", "values per row"
        )
        if given and objects.columns and given != objects.columns:
            raise InvalidInputError(
                f"columns: the {kind.name} file names its own columns, and differently. Leave one out."
            )
        return replace(objects, columns=given or objects.columns)


def only_kind(found: Collection[str]) -> str:
    """Give the one kind among the names that a request holds."""
    if len(kinds := [kind for kind in KINDS if kind in found]) != 1:
        *others, last = KINDS
        raise InvalidInputError(f"Send exactly one of {', '.join(others)} and {last}.")
    return kinds[0]


@cache
def find_kind(name: str) -> Kind:
    """Give the kind of input that a request field holds, or for "objects" that of a caller's own function."""
    found: Kind = resolve_name(
        "protolvq.kinds.functions:KIND"
        if name == "objects"
        else f"protolvq.kinds.{KINDS[name].folder}.kind:KIND"
    )
    return found


def kind_for_metric(metric: object, kind: str | None = None) -> Kind:
    """Tell from an estimator's `kind`, or else from its `metric`, what its X holds."""
    if kind is not None and kind not in KINDS:
        raise InvalidInputError(
            f"kind: {quoted(kind)} is unknown. Use {', '.join(KINDS)}."
        )
    if callable(metric) or metric == "precomputed":
        return find_kind("objects" if callable(metric) else MATRIX.kind)
    if metric is not None and (
        not isinstance(metric, str) or metric not in METRIC_NAMES
    ):
        raise InvalidInputError(
            f"metric: {quoted(metric)} is unknown. Use precomputed, {', '.join(METRIC_NAMES)}."
        )
    takers = [
        name
        for name, entry in KINDS.items()
        if (metric or "euclidean") in entry.metrics
    ]
    check_suits(
        metric,
        kind := kind
        or min(
            takers, key=lambda name: KINDS[name].implied_by != (metric or "euclidean")
        ),
    )
    return find_kind(kind)


def receivers(own: Space) -> dict[str, Space]:
    """Give the kinds that a model takes, each with the space that measures it: its own first."""
    return {own.kind: own} | ({} if own.kind == MATRIX.kind else {MATRIX.kind: MATRIX})


def receiver(own: Space, kind: str, names: ModelNames) -> Space:
    """Give the space that measures this kind of input for a model, or refuse the kind."""
    if kind == own.kind:
        return own
    if (found := receivers(own).get(kind)) is None:
        origin = (
            "a matrix, so it takes"
            if own.is_pairwise
            else f"{own.kind}, so it takes those, or"
        )
        raise InvalidInputError(
            f"{kind}: {names.ref} was trained on {origin} dissimilarities to its prototypes. "
            f"GET /models/{names.ref}/prototypes lists them."
        )
    return found

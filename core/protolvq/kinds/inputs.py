"""The request fields that carry objects, and the kinds that read them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_origin

from pydantic import BaseModel, ConfigDict, Field, JsonValue, create_model

from protolvq.dataset.decoding import with_codes_for_words
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset, checked_names
from protolvq.dataset.rows import Wanted
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.source import DateOrder, Source, errors_about
from protolvq.kinds.base import Kind
from protolvq.kinds.matrix.space import MATRIX
from protolvq.kinds.table import FAIL_FAST, KINDS, KeyedRows, check_suits
from protolvq.measures.space import Space

Ids = Annotated[list[str | int], FAIL_FAST]
_IN_ORDER = Field(union_mode="left_to_right")
_Covariates = KeyedRows | dict[str, dict[str, JsonValue]]
# A dictionary, as a set that keeps its order.
METRIC_NAMES = dict.fromkeys(
    metric for entry in KINDS.values() for metric in entry.metrics
)


def _optional(rows: Any) -> Any:
    """Make a field's type optional. The members of a union are tried in order."""
    if get_origin(rows) is Union:
        return Annotated[rows | None, _IN_ORDER]
    return rows | None


def _object_fields() -> dict[str, Any]:
    """Declare an optional field for each kind, as `create_model` takes them."""
    return {
        name: (_optional(entry.rows), Field(None, description=entry.in_json))
        for name, entry in KINDS.items()
    }


# These types are built from the table of kinds, which a type checker cannot follow.
if TYPE_CHECKING:
    KindName = str
    MetricName = str
    _Objects = BaseModel
else:
    KindName = Literal[*KINDS]
    MetricName = Literal[*METRIC_NAMES]
    _Objects = create_model("Objects", **_object_fields())


class Inputs(_Objects):
    """The fields that carry objects.

    Unknown fields are refused, and nothing is coerced from another type.
    """

    model_config = ConfigDict(extra="forbid", strict=True)

    covariates: Annotated[_Covariates | None, _IN_ORDER] = Field(
        None,
        description="Further facts about the same objects, as records: in row order, "
        "or keyed by id",
    )
    covariate_columns: list[str] | None = Field(
        None,
        description="The covariates to use, among the columns of the covariates file "
        "or else the labels file",
    )
    columns: Ids | None = Field(None, description="Names the columns of arrays")
    ids: Ids | None = None
    id_column: str | None = Field(None, description="Uploads only")
    in_order: bool = Field(
        False,
        description="Says that files with ids on one side only list the objects in "
        "one order",
    )
    value_column: str | None = Field(
        None,
        description="Uploads only: the values of a list of pairs, or of one sample",
    )
    sample_pattern: str | None = Field(
        None,
        pattern=r"^[^*]*\*[^*]*$",
        description="Uploads only: picks the samples among a table's columns, such as "
        "'LFQ intensity *'. The part at the star is the id",
    )
    date_order: DateOrder | None = Field(
        None, description="Uploads only: how a date such as 01/02/2024 is written"
    )

    def kind(self, files: Collection[str] = ()) -> str:
        """Tell which one kind of input the request holds, in its fields or files."""
        in_fields = [kind for kind in KINDS if getattr(self, kind) is not None]
        return only_kind([*in_fields, *files])

    def rows(self) -> Sequence[Any]:
        """Give the objects that stand in the request's own field."""
        for kind in KINDS:
            rows: Sequence[Any] | None = getattr(self, kind)
            if rows is not None:
                return rows
        return ()

    def known_ids(self, labels: object) -> set[str]:
        """Give the ids that keyed labels, or else `ids`, name.

        They tell a file's rows from its columns.
        """
        if isinstance(labels, dict):
            return set(map(str, labels))
        return set(map(str, self.ids or ()))

    def with_covariates(
        self, objects: Dataset, source: Source, required: list[str] | None = None
    ) -> Dataset:
        """Join the request's covariates to its objects.

        `required` names those of a trained model.
        """
        are_sent = self.covariates is not None or "covariates" in source.files
        if not (required or are_sent or self.covariate_columns):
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
                "ids: a file of ids goes with a file of data. "
                "Put the ids in options instead."
            )
        else:
            rows = self.rows()
            are_keyed_numbers = (
                kind.is_table and bool(rows) and isinstance(rows[0], dict)
            )
            if are_keyed_numbers and source.dictionary.has_values:
                rows = with_codes_for_words(rows, source.dictionary)
            ids = checked_names(self.ids, len(rows), "ids", "rows")
            is_old = source.is_for_old_model
            read = kind.from_rows_for_old_model if is_old else kind.from_rows
            objects = read(rows, ids, self.columns, wanted)

        if not source.missing_values:
            return objects
        codes = MissingCodes(source.missing_values)
        return replace(objects, values=kind.blanked(objects, codes))

    def _from_file(self, kind: Kind, source: Source) -> Dataset:
        """Read the file of objects, and give them the request's `ids` and `columns`."""
        from protolvq.io.joining import with_ids
        from protolvq.io.metadata import with_label_ids

        with errors_about(kind.name):
            objects = kind.from_file(with_label_ids(source))
        objects = with_ids(objects, source, self.ids)

        width = objects.values.shape[-1]
        given = checked_names(self.columns, width, "columns", "values per row")
        if given and objects.columns and given != objects.columns:
            raise InvalidInputError(
                f"columns: the {kind.name} file names its own columns, and "
                "differently. Leave one out."
            )
        return replace(objects, columns=given or objects.columns)


def only_kind(names: Collection[str]) -> str:
    """Give the one kind among the names that a request holds."""
    kinds = [kind for kind in KINDS if kind in names]
    if len(kinds) != 1:
        *others, last = KINDS
        raise InvalidInputError(f"Send exactly one of {', '.join(others)} and {last}.")
    return kinds[0]


@cache
def find_kind(name: str) -> Kind:
    """Load the kind of input that a request field holds.

    The name "objects" gives that of a caller's own function.
    """
    if name == "objects":
        location = "protolvq.kinds.functions:KIND"
    else:
        location = f"protolvq.kinds.{KINDS[name].folder}.kind:KIND"
    kind: Kind = resolve_name(location)
    return kind


def kind_for_metric(metric: object, kind: str | None = None) -> Kind:
    """Tell from an estimator's `kind`, or else from its `metric`, what its X holds."""
    if kind is not None and kind not in KINDS:
        raise InvalidInputError(
            f"kind: {quoted(kind)} is unknown. Use {', '.join(KINDS)}."
        )
    if callable(metric):
        return find_kind("objects")
    if metric == "precomputed":
        return find_kind(MATRIX.kind)
    if metric is not None and not (isinstance(metric, str) and metric in METRIC_NAMES):
        raise InvalidInputError(
            f"metric: {quoted(metric)} is unknown. "
            f"Use precomputed, {', '.join(METRIC_NAMES)}."
        )
    if kind is None:
        kind = _usual_kind(metric or "euclidean")
    check_suits(metric, kind)
    return find_kind(kind)


def _usual_kind(metric: str) -> str:
    """Give the kind that a metric implies, or else the first that takes it."""
    suited = [name for name, entry in KINDS.items() if metric in entry.metrics]
    for name in suited:
        if KINDS[name].implied_by == metric:
            return name
    return suited[0]


def receivers(own: Space) -> dict[str, Space]:
    """Give the kinds that a model takes, each with the space that measures it.

    The model's own kind comes first. Every model also takes dissimilarities.
    """
    spaces = {own.kind: own}
    spaces.setdefault(MATRIX.kind, MATRIX)
    return spaces


def receiver(own: Space, kind: str, ref: str) -> Space:
    """Give the space that measures this kind of input for a model, or refuse it."""
    if kind == own.kind:
        return own
    space = receivers(own).get(kind)
    if space is not None:
        return space
    if own.is_pairwise:
        origin = "a matrix, so it takes"
    else:
        origin = f"{own.kind}, so it takes those, or"
    raise InvalidInputError(
        f"{kind}: {ref} was trained on {origin} dissimilarities to its "
        f"prototypes. GET /models/{ref}/prototypes lists them."
    )
